//! Asynchronous copies, which the engine does immediately, and the `mbarrier`s that track them.

use super::memory::MemoryOperand;
use super::{LowerError, LowerResult, Lowering, require};
use crate::StateSpace;
use crate::code::{HostService, Opcode, SiteAction};
use crate::ir::{Pair, Value, ZERO};
use crate::parse::{Operand, Type};

/// The state of an `mbarrier`. PTX leaves its layout to the implementation.
#[derive(Clone, Copy)]
struct MemoryBarrier {
    pending: u64,
    expected: u64,
    /// Bytes that have yet to be copied, modulo 2^21.
    bytes: u64,
    phase: u64,
}

const COUNT: u64 = (1 << 20) - 1;
const BYTES: u64 = (1 << 21) - 1;

impl MemoryBarrier {
    fn from_bits(bits: u64) -> Self {
        Self {
            pending: bits & COUNT,
            expected: bits >> 20 & COUNT,
            bytes: bits >> 40 & BYTES,
            phase: bits >> 63,
        }
    }

    fn bits(self) -> u64 {
        self.pending & COUNT
            | (self.expected & COUNT) << 20
            | (self.bytes & BYTES) << 40
            | self.phase << 63
    }

    fn after(mut self, arrivals: u64, dropped: u64, bytes: u64) -> Self {
        self.pending = self.pending.wrapping_sub(arrivals) & COUNT;
        self.expected = self.expected.wrapping_sub(dropped);
        self.bytes = self.bytes.wrapping_add(bytes) & BYTES;
        if self.pending == 0 && self.bytes == 0 {
            (self.pending, self.phase) = (self.expected, self.phase ^ 1);
        }
        self
    }
}

impl Lowering<'_> {
    pub fn copy_asynchronously(&mut self) -> LowerResult {
        require(self.take("async"))?;
        if self.take_any(&["commit_group", "wait_group", "wait_all", "prefetch"]).is_some() {
            self.ignore_the_rest();
            return Ok(());
        }
        if self.take("mbarrier") && self.take("arrive") {
            let space = self.space();
            let barrier = self.address(0, space)?;
            // Without `.noinc` the pending count is raised and then lowered, so nothing changes.
            if self.take("noinc") {
                self.change_barrier(barrier, [Value::Word(1), ZERO], ZERO);
            }
            return Ok(());
        }
        let (to, from) = (self.space(), self.space());
        self.ordering()?;
        let (to, from) = (self.address(0, to)?, self.address(1, from)?);
        if self.take("bulk") { self.copy_in_bulk(to, from) } else { self.copy_small(to, from) }
    }

    fn copy_small(&mut self, to: MemoryOperand, from: MemoryOperand) -> LowerResult {
        let bytes = self.integer(2)? as u32;
        require(matches!(bytes, 4 | 8 | 16))?;
        let mut taken = Value::Word(bytes);
        // If the fourth operand has been used already, it was the cache hint.
        if self.has_operand(3) && self.used_operands & 1 << 3 == 0 {
            let is_predicate = match self.operand(3)? {
                Operand::Name(name) => {
                    self.register(name).is_some_and(|it| it.ty == Type::PREDICATE)
                }
                operand => matches!(operand, Operand::Not(_)),
            };
            let given = self.word(3, Type::U32)?;
            taken = if is_predicate { self.build.select(given, ZERO, taken) } else { given };
        }
        if taken == Value::Word(bytes) {
            let words = self.load_bytes(from, bytes);
            self.store_bytes(to, bytes, &words);
        } else {
            self.store_bytes(to, bytes, &[ZERO; 4][..bytes as usize / 4]);
            let taken = self.build.word(Opcode::Min, &[taken, Value::Word(bytes)]);
            self.copy(to, from, taken);
        }
        Ok(())
    }

    fn copy_in_bulk(&mut self, to: MemoryOperand, from: MemoryOperand) -> LowerResult {
        let bytes = self.word(2, Type::U32)?;
        self.copy(to, from, bytes);
        if self.need_any(&["bulk_group", "mbarrier::complete_tx::bytes"])? != "bulk_group" {
            let (bytes, barrier) =
                (self.word(2, Type::U32)?, self.address(3, Some(StateSpace::Shared))?);
            let brought = self.build.word(Opcode::Subtract, &[ZERO, bytes]);
            self.change_barrier(barrier, [ZERO; 2], brought);
        }
        Ok(())
    }

    fn copy(&mut self, to: MemoryOperand, from: MemoryOperand, bytes: Value) {
        let (to, from) = (self.whole_address(to), self.whole_address(from));
        self.build.site(
            SiteAction::Service(HostService::Copy),
            vec![to[0], to[1], from[0], from[1], bytes],
            0,
        );
    }

    /// `counts` holds the number of arrivals, and how many of those drop out. Returns the old
    /// state.
    fn change_barrier(&mut self, barrier: MemoryOperand, counts: Pair, bytes: Value) -> Pair {
        let change = self.build.lane_function(|old, counts, bytes| {
            MemoryBarrier::from_bits(old).after(counts & COUNT, counts >> 32, bytes).bits()
        });
        self.update(barrier, Type::U64, change, [counts, [bytes, ZERO]])
    }

    pub fn memory_barrier(&mut self) -> LowerResult {
        let space = self.space();
        self.ordering()?;
        let operations =
            ["init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count"];
        match self.take_any(&operations) {
            Some("init") => {
                let (barrier, count) = (self.address(0, space)?, self.pair(1, Type::U32)?);
                let fresh = |count, _, _| {
                    MemoryBarrier { pending: count, expected: count, bytes: 0, phase: 0 }.bits()
                };
                let bits = self.build.each_lane(&[count], fresh);
                self.store_bytes(barrier, 8, &bits);
                Ok(())
            }
            Some("inval") => self.address(0, space).map(drop),
            Some("pending_count") => {
                let state = self.word(1, Type::U64)?;
                let pending = self.build.and(state, COUNT as u32);
                self.set(&[pending])
            }
            Some("test_wait" | "try_wait") => self.test_barrier(space),
            Some(operation) => self.arrive(space, operation == "arrive_drop"),
            None => {
                let (barrier, bytes) = (self.address(0, space)?, self.word(1, Type::U32)?);
                let opcode = match self.take_any(&["expect_tx", "complete_tx"]) {
                    Some("expect_tx") => Opcode::Add,
                    Some(_) => Opcode::Subtract,
                    None => return Err(LowerError::Unknown),
                };
                let bytes = self.build.word(opcode, &[ZERO, bytes]);
                self.change_barrier(barrier, [ZERO; 2], bytes);
                Ok(())
            }
        }
    }

    fn arrive(&mut self, space: Option<StateSpace>, drops: bool) -> LowerResult {
        self.take("noComplete");
        let barrier = self.address(1, space)?;
        let given = if self.has_operand(2) { self.word(2, Type::U32)? } else { Value::Word(1) };
        let (count, bytes) =
            if self.take("expect_tx") { (Value::Word(1), given) } else { (given, ZERO) };
        let state = self.change_barrier(barrier, [count, if drops { count } else { ZERO }], bytes);
        self.set(&state)
    }

    fn test_barrier(&mut self, space: Option<StateSpace>) -> LowerResult {
        let awaited = if self.take("parity") {
            let parity = self.word(2, Type::U32)?;
            self.build.shift_left(parity, 31)
        } else {
            self.pair(2, Type::U64)?[1]
        };
        if self.has_operand(3) {
            self.operand(3)?;
        }
        let barrier = self.address(1, space)?;
        let current = self.load_bytes(barrier, 8)[1];
        self.build.effect(Opcode::Poll);
        let difference = self.build.word(Opcode::Xor, &[current, awaited]);
        let is_over = self.build.sign(difference);
        self.set(&[is_over])
    }
}
