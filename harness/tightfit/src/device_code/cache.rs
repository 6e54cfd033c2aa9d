//! A cache in which the first thread to ask for a value computes it, and any others wait.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A cache that reaches this size is emptied.
const MOST_VALUES: usize = 4096;

pub struct OnceCache<K, V>(Mutex<BTreeMap<K, Arc<OnceLock<V>>>>);

impl<K: Ord, V: Clone> OnceCache<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MOST_VALUES {
            known.clear();
        }
        let value = known.entry(key).or_default().clone();
        drop(known);
        value.get_or_init(work).clone()
    }
}
