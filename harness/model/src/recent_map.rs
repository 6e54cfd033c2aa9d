//! A map that finds its newest entry without hashing.
//!
//! A program mostly has one context and one pool, and frees next what it took last.

use std::hash::Hash;
use std::mem::{self, ManuallyDrop};

use crate::handle_map::HandleMap;

#[derive(Debug)]
pub struct RecentMap<K, V> {
    /// This entry's key is never also in `older`.
    newest: Option<(K, V)>,
    older: HandleMap<K, V>,
}

impl<K, V> Default for RecentMap<K, V> {
    fn default() -> Self {
        Self { newest: None, older: HandleMap::default() }
    }
}

impl<K: Copy + Eq + Hash, V> RecentMap<K, V> {
    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        match &self.newest {
            Some((newest, value)) if newest == key => Some(value),
            _ => self.older.get(key),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match &mut self.newest {
            Some((newest, value)) if newest == key => Some(value),
            _ => self.older.get_mut(key),
        }
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    #[inline(always)]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        // Without a destructor to run on a panic, the compiler can build the value in its place.
        let value = ManuallyDrop::new(value);
        let is_ready = self.newest.is_none() && !self.older.contains_key(&key);
        let replaced = if is_ready { None } else { self.make_room(key) };
        mem::forget(self.newest.replace((key, ManuallyDrop::into_inner(value))));
        replaced
    }

    /// Moves the newest entry to `older`, and removes any entry with this key.
    #[inline(never)]
    fn make_room(&mut self, key: K) -> Option<V> {
        if let Some((newest, value)) = self.newest.take() {
            self.older.insert(newest, value);
        }
        self.older.remove(&key)
    }

    #[inline(always)]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        match self.newest.take_if(|(newest, _)| newest == key) {
            Some((_, value)) => Some(value),
            None => self.older.remove(key),
        }
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.newest.iter().map(|(key, value)| (key, value)).chain(&self.older)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K, &mut V) -> bool) {
        self.newest.take_if(|(key, value)| !keep(key, value));
        self.older.retain(keep);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_answers_as_any_map_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut map, mut plain) = (RecentMap::default(), BTreeMap::new());
        for value in 0..10_000 {
            let key = random.u64(..6);
            match random.u8(..8) {
                0..4 => assert_eq!(map.insert(key, value), plain.insert(key, value)),
                4..7 => assert_eq!(map.remove(&key), plain.remove(&key)),
                _ => {
                    map.retain(|&other, _| other > key);
                    plain.retain(|&other, _| other > key);
                }
            }
            let key = random.u64(..6);
            assert_eq!(map.get(&key), plain.get(&key));
            assert_eq!(map.get_mut(&key), plain.get_mut(&key));
            assert_eq!(map.iter().count(), plain.len());
            assert!(map.iter().all(|(key, value)| plain.get(key) == Some(value)));
        }
    }
}
