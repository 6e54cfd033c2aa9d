//! How much a function could spill, from how many of its registers hold a value at one time.

use std::collections::HashMap;

use tightfit_model::Bytes;
use tightfit_ptx::parse::{Tokens, Type};

/// Each thread has this many bytes of registers even when an SM is full.
const NEVER_SPILLED: u64 = 32 * 4;

/// A value is taken to live from its register's first mention to its last.
#[derive(Default)]
pub(super) struct RegisterPressure<'a> {
    /// Each register's size by its declared name. For `%r<100>` that is the prefix, `%r`.
    sizes: HashMap<&'a str, u64>,
    lives: HashMap<&'a str, [usize; 2]>,
    mentions: usize,
}

impl<'a> RegisterPressure<'a> {
    /// Reads the declaration that follows a `.reg`.
    pub fn declare(&mut self, mut tokens: Tokens<'a>) {
        let (mut lanes, mut bytes) = (1, 0);
        while !matches!(tokens.peek(), ";" | "") {
            match tokens.peek().strip_prefix('.') {
                Some("v2") => lanes = 2,
                Some("v4") => lanes = 4,
                Some("v8") => lanes = 8,
                Some("pred") => {}
                Some(name) => bytes = Type::named(name).map_or(4, |ty| ty.bytes().max(4)),
                None if tokens.is_at_name() => {
                    self.sizes.insert(tokens.peek(), (lanes * bytes).into());
                }
                None => {}
            }
            tokens.next();
        }
    }

    pub fn mention(&mut self, name: &'a str) {
        self.mentions += 1;
        self.lives.entry(name).or_insert([self.mentions; 2])[1] = self.mentions;
    }

    /// Twice the most bytes that are live at once, beyond those that always fit. It is doubled
    /// because a loop keeps values live after their last mention, and the compiler moves loads
    /// ahead of their use.
    pub fn most_spilled(&self) -> Bytes {
        let mut changes = Vec::new();
        for (&name, &[first, last]) in &self.lives {
            let digits = name.bytes().rev().take_while(u8::is_ascii_digit).count();
            let size = self.sizes.get(name).or(self.sizes.get(&name[..name.len() - digits]));
            let size = size.copied().unwrap_or(0).cast_signed();
            changes.extend([(first, size), (last + 1, -size)]);
        }
        changes.sort_unstable();
        let (mut live, mut most) = (0, 0);
        for (_, change) in changes {
            live += change;
            most = live.max(most);
        }
        Bytes(2 * most.cast_unsigned().saturating_sub(NEVER_SPILLED))
    }
}
