//! A series of any length, kept as a bounded number of equal stretches.

pub struct Thinning<T> {
    pub stretches: Vec<T>,
    /// Each stretch covers two to the power of this many values.
    halvings: u32,
    count: usize,
}

impl<T> Default for Thinning<T> {
    fn default() -> Self {
        Self { stretches: Vec::new(), halvings: 0, count: 0 }
    }
}

impl<T> Thinning<T> {
    /// Past `most` stretches, which must be even, each two become one. `join` makes one of two.
    pub fn add(&mut self, value: T, most: usize, join: impl Fn(&T, &T) -> T) {
        if self.count >> self.halvings == most {
            self.halvings += 1;
            let pairs = self.stretches.chunks_exact(2);
            self.stretches = pairs.map(|pair| join(&pair[0], &pair[1])).collect();
        }
        match self.stretches.get_mut(self.count >> self.halvings) {
            Some(stretch) => *stretch = join(stretch, &value),
            None => self.stretches.push(value),
        }
        self.count += 1;
    }
}
