//! How much a function could spill, from how many of its registers hold a value at one time.

use std::collections::HashMap;

use tightfit_model::Bytes;

use super::tokens::Tokens;

/// Even a full SM has this much for each thread.
const NEVER_SPILLED: u64 = 32 * 4;

/// A value is taken to live from its register's first mention to its last.
#[derive(Default)]
pub(super) struct RegisterPressure<'a> {
    /// By a declared name, which is the start of many in `%r<100>`.
    sizes: HashMap<&'a [u8], u64>,
    lives: HashMap<&'a [u8], [usize; 2]>,
    mentions: usize,
}

impl<'a> RegisterPressure<'a> {
    /// From what follows a `.reg`.
    pub fn declare(&mut self, tokens: Tokens<'a>) {
        let (mut lanes, mut bits) = (1, 0);
        for token in tokens.take_while(|&token| token != b";") {
            let number = || super::tokens::integer(token.get(2..)?);
            match token {
                [b'.', b'v', ..] => lanes = number().unwrap_or(1).min(8),
                b".pred" => {}
                [b'.', ..] => bits = number().unwrap_or(32).clamp(32, 128),
                [b'%' | b'_' | b'a'..=b'z' | b'A'..=b'Z', ..] => {
                    self.sizes.insert(token, lanes * bits / 8);
                }
                _ => {}
            }
        }
    }

    pub fn mention(&mut self, name: &'a [u8]) {
        self.mentions += 1;
        self.lives.entry(name).or_insert([self.mentions; 2])[1] = self.mentions;
    }

    /// Twice the most that lives at once. A loop keeps values alive after their last mention, and
    /// the compiler moves loads ahead of their use.
    pub fn most_spilled(&self) -> Bytes {
        let mut changes = Vec::new();
        for (&name, &[first, last]) in &self.lives {
            let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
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
