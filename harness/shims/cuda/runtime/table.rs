//! The functions that NVIDIA's headers declare.

use std::ops::RangeInclusive;

pub struct FunctionDeclaration {
    pub name: &'static str,
    pub majors: RangeInclusive<usize>,
    takes: &'static str,
    /// The driver's function that does the same with the same arguments.
    pub equivalent: Option<&'static str>,
}

pub fn declarations() -> impl Iterator<Item = FunctionDeclaration> {
    include_str!("generated/functions.s").lines().filter_map(|line| {
        let mut fields = line.strip_prefix("function ")?.split(", ");
        Some(FunctionDeclaration {
            name: fields.next()?,
            majors: fields.next()?.parse().ok()?..=fields.next()?.parse().ok()?,
            takes: fields.next()?,
            equivalent: fields.next().filter(|&equivalent| equivalent != "none"),
        })
    })
}

impl FunctionDeclaration {
    /// The size of each argument. The header leaves some functions' arguments out.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        let sizes = self.takes.strip_prefix("takes")?.split('_').skip(1);
        Some(sizes.map(|size| size.parse().unwrap_or(size_of::<usize>())).collect())
    }

    /// The position of the argument that is a kernel's host function.
    pub fn kernel_argument(&self) -> Option<usize> {
        self.takes.split('_').skip(1).position(|size| size == "f")
    }
}
