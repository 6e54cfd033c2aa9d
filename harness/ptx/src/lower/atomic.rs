//! Atomic operations and fences.

use super::memory::MemoryOperand;
use super::{LowerError, LowerResult, Lowering, require};
use crate::StateSpace;
use crate::code::{Access, HostService, Opcode, SiteAction};
use crate::float::{F32, F64, FloatFormat, Rounding};
use crate::ir::{ONES, Pair, ZERO};
use crate::parse::Type;

const OPERATIONS: [&str; 10] =
    ["add", "cas", "exch", "and", "or", "xor", "min", "max", "inc", "dec"];

impl Lowering<'_> {
    pub fn atomic(&mut self) -> LowerResult {
        let (ty, vector, space) = (self.any_type(0)?, self.vector(), self.space());
        let operation = self.need_any(&OPERATIONS)?;
        self.ordering()?;
        self.take("noftz");
        // `red` has no destination.
        let at = usize::from(self.statement.name == "atom");
        let address = self.address(at, space)?;
        if ty.bits == 128 {
            return self.swap_128(operation, address, ty);
        }
        let operands = self.elements(at + 1)?;
        let results = if at == 1 { self.elements(0)? } else { Vec::new() };
        if operands.len() != vector as usize || ty.bits < 16 {
            return Err(LowerError::Malformed);
        }
        let c = if operation == "cas" { self.pair(at + 2, ty)? } else { [ZERO; 2] };
        let mut olds = Vec::new();
        for (offset, operand) in (address.offset..).step_by(ty.bytes() as usize).zip(operands) {
            let [low, high, ..] = self.read(operand, ty)?;
            let change = match ty.format() {
                Some(format) => self.float_change(operation, ty, format, space)?,
                None => self.integer_change(operation, ty),
            };
            let adds = operation == "add" && ty.format().is_none();
            let flags = address.flags | if adds { Access::ADDS } else { 0 };
            olds.push(self.update(
                MemoryOperand { offset, flags, ..address },
                ty,
                change,
                [[low, high], c],
            ));
        }
        for (result, old) in results.into_iter().zip(olds) {
            self.write(result, &old)?;
            self.build.effect(Opcode::Poll);
        }
        Ok(())
    }

    /// Applies the lane function `change` to the value at `address`, and returns the old value.
    pub fn update(
        &mut self,
        address: MemoryOperand,
        ty: Type,
        change: u32,
        [b, c]: [Pair; 2],
    ) -> Pair {
        let access = Access { bytes: ty.bytes() as u8, flags: address.flags };
        let sources = [self.whole_address(address), b, c];
        let [low, high, ..] =
            self.build.emit(Opcode::Atomic(access), change, sources.as_flattened(), 2);
        [low, high]
    }

    fn integer_change(&mut self, operation: &str, ty: Type) -> u32 {
        let (build, value) = (&mut self.build, move |bits| ty.value(bits));
        match operation {
            "add" => build.lane_function(|old, b, _| old.wrapping_add(b)),
            "and" => build.lane_function(|old, b, _| old & b),
            "or" => build.lane_function(|old, b, _| old | b),
            "xor" => build.lane_function(|old, b, _| old ^ b),
            "exch" => build.lane_function(|_, b, _| b),
            "cas" => {
                build.lane_function(move |old, b, c| if value(old) == value(b) { c } else { old })
            }
            "min" => build.lane_function(move |old, b, _| value(old).min(value(b)) as u64),
            "max" => build.lane_function(move |old, b, _| value(old).max(value(b)) as u64),
            "inc" => build.lane_function(|old, b, _| if old >= b { 0 } else { old + 1 }),
            _ => build.lane_function(|old, b, _| if old == 0 || old > b { b } else { old - 1 }),
        }
    }

    fn float_change(
        &mut self,
        operation: &str,
        ty: Type,
        format: FloatFormat,
        space: Option<StateSpace>,
    ) -> LowerResult<u32> {
        let combine: fn(f64, f64) -> f64 = match operation {
            // Rounding twice is harmless, because an `f64` has over twice the other formats' bits.
            "add" => |a, b| a + b,
            "min" => f64::min,
            "max" => f64::max,
            _ => return Err(LowerError::Unknown),
        };
        let flushes = format == F32 && space != Some(StateSpace::Shared);
        let flush = move |bits| if flushes { format.flush(bits) } else { bits };
        Ok(self.build.lane_function(move |old, b, _| {
            let element = |shift: u32| {
                let value =
                    combine(format.value(flush(old >> shift)), format.value(flush(b >> shift)));
                let bits = if format == F64 {
                    value.to_bits()
                } else {
                    format.convert(value, Rounding::Nearest)
                };
                flush(bits) << shift
            };
            if ty.packed { element(0) | element(format.bits()) } else { element(0) }
        }))
    }

    fn swap_128(&mut self, operation: &str, address: MemoryOperand, ty: Type) -> LowerResult {
        require(matches!(operation, "cas" | "exch"))?;
        let compares = operation == "cas";
        let mut sources = self.whole_address(address).to_vec();
        for index in [2, 2 + usize::from(compares)] {
            let operand = self.resolved(index)?;
            sources.extend(self.read(operand, ty)?);
        }
        sources.push(if compares { ONES } else { ZERO });
        let old = self.build.site(SiteAction::Service(HostService::Swap128), sources, 4);
        self.build.effect(Opcode::Poll);
        self.set(&old)
    }

    pub fn fence(&mut self) -> LowerResult {
        // One host thread runs a whole block, so a fence within a block has nothing to order.
        let is_within_block = self.take_any(&["cta", "cluster", "proxy"]).is_some();
        let sequential = self.statement.name == "membar" || self.take("sc");
        if !is_within_block {
            self.build.effect(Opcode::Fence { sequential });
        }
        self.build.effect(Opcode::Poll);
        self.ignore_the_rest();
        Ok(())
    }
}
