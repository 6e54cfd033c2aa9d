//! Loads, stores and addresses.

use super::names::NameBinding;
use super::operands::ResolvedOperand;
use super::{LowerError, LowerResult, Lowering, require};
use crate::StateSpace;
use crate::address::split;
use crate::code::Opcode::{self, *};
use crate::code::{Access, LaunchConstant, SpecialRegister};
use crate::ir::{Pair, Value, ZERO};
use crate::parse::{Operand, Type};

/// A generic address, as a base and a constant offset.
#[derive(Clone, Copy)]
pub struct MemoryOperand {
    pub base: Pair,
    pub offset: i32,
    /// The flags of the [`Access`].
    pub flags: u8,
}

#[derive(Clone, Copy)]
pub struct Ordering {
    /// Whether the access may be part of a loop that waits for another thread's write.
    pub polls: bool,
    pub acquires: bool,
    pub releases: bool,
}

impl MemoryOperand {
    fn ordered(self, ordering: Ordering) -> Self {
        let is_watched = ordering.polls || ordering.releases;
        Self { flags: self.flags | if is_watched { Access::WHOLE } else { 0 }, ..self }
    }
}

impl Lowering<'_> {
    /// Takes the first state space among the modifiers. `None` means generic.
    pub fn space(&mut self) -> Option<StateSpace> {
        let spaces = [
            "global",
            "const",
            "local",
            "shared",
            "shared::cta",
            "shared::cluster",
            "param",
            "param::entry",
            "param::func",
        ];
        Some(match self.take_any(&spaces)? {
            "global" | "const" => StateSpace::Global,
            "local" | "param::func" => StateSpace::Local,
            "param" if !self.function.header.is_kernel => StateSpace::Local,
            "param" | "param::entry" => StateSpace::Parameter,
            _ => StateSpace::Shared,
        })
    }

    pub fn vector(&mut self) -> u32 {
        match self.take_any(&["v2", "v4", "v8"]) {
            Some("v2") => 2,
            Some("v4") => 4,
            Some(_) => 8,
            None => 1,
        }
    }

    /// Consumes the memory ordering, the scope, and any cache hints with their operand.
    pub fn ordering(&mut self) -> LowerResult<Ordering> {
        let mut ordering = Ordering { polls: false, acquires: false, releases: false };
        if self.statement.modifiers.is_empty() {
            return Ok(ordering);
        }
        if self.take("L2::cache_hint") {
            self.operand(self.statement.operands.len().saturating_sub(1).min(7))?;
        }
        for modifier in std::mem::take(&mut self.statement.modifiers) {
            match modifier {
                "volatile" | "relaxed" | "mmio" | "cv" => ordering.polls = true,
                "acquire" => (ordering.polls, ordering.acquires) = (true, true),
                "release" => ordering.releases = true,
                "acq_rel" => (ordering.acquires, ordering.releases) = (true, true),
                "weak" | "cta" | "cluster" | "gpu" | "sys" => {}
                "nc" | "ca" | "cg" | "cs" | "lu" | "wb" | "wt" => {}
                hint if hint.starts_with("L1::") || hint.starts_with("L2::") => {}
                other => self.statement.modifiers.push(other),
            }
        }
        Ok(ordering)
    }

    pub fn address(
        &mut self,
        index: usize,
        mut space: Option<StateSpace>,
    ) -> LowerResult<MemoryOperand> {
        let Operand::Address(name, offset) = self.operand(index)? else {
            return Err(LowerError::Malformed);
        };
        let mut base = [ZERO; 2];
        if let Some(register) = name.and_then(|name| self.register(name)) {
            [base[0], base[1], _, _] = self.read(ResolvedOperand::Register(register), Type::U64)?;
        } else if let Some(name) = name {
            let location = self.location(name)?;
            (base, space) = (location.address, Some(location.space));
        }
        let small = i32::try_from(offset).ok().filter(|it| it.unsigned_abs() < 1 << 30);
        if small.is_none() {
            base = self.offset(base, offset);
        }
        if let Some(space) = space.filter(|space| *space != StateSpace::Global) {
            base[1] = Value::Word(space.tag());
        }
        let flags = if space == Some(StateSpace::Global) { Access::GLOBAL } else { 0 };
        Ok(MemoryOperand { base, offset: small.unwrap_or(0), flags })
    }

    /// The base plus the offset.
    pub fn whole_address(&mut self, address: MemoryOperand) -> Pair {
        self.offset(address.base, address.offset.into())
    }

    pub fn load_bytes(&mut self, address: MemoryOperand, bytes: u32) -> Vec<Value> {
        let access = Access { bytes: bytes.min(16) as u8, flags: address.flags };
        let (mut words, count) = (Vec::new(), access.bytes.div_ceil(4).into());
        for start in (0..bytes).step_by(16) {
            let offset = start.wrapping_add_signed(address.offset);
            words.extend(&self.build.emit(Load(access), offset, &address.base, count)[..count]);
        }
        words
    }

    pub fn store_bytes(&mut self, address: MemoryOperand, bytes: u32, words: &[Value]) {
        let access = Access { bytes: bytes.min(16) as u8, flags: address.flags };
        for (start, piece) in (0u32..).step_by(16).zip(words.chunks(4)) {
            let sources = [&address.base, piece].concat();
            self.build.emit(Store(access), start.wrapping_add_signed(address.offset), &sources, 0);
        }
    }

    /// The binding and the offset of an address like `[name+4]`.
    fn named_address(&mut self, index: usize) -> LowerResult<Option<(NameBinding, i64)>> {
        Ok(match self.operand(index)? {
            Operand::Address(Some(name), offset) => self.binding(name).map(|it| (it, offset)),
            _ => None,
        })
    }

    pub fn load(&mut self) -> LowerResult {
        let (ty, vector, space) = (self.any_type(0)?, self.vector(), self.space());
        let (ordering, bytes) = (self.ordering()?, ty.bytes() * vector);
        let elements = self.elements(0)?;
        if elements.len() != vector as usize {
            return Err(LowerError::Malformed);
        }
        if let Some(words) = self.load_parameter(bytes)? {
            return self.unpack(&words, &elements, ty);
        }
        let address = self.address(1, space)?.ordered(ordering);
        let words = self.load_bytes(address, bytes);
        if ordering.polls {
            self.build.effect(Poll);
        }
        if ordering.acquires {
            self.build.effect(Fence { sequential: false });
        }
        match elements[..] {
            // The upper bits are zero already.
            [only] if !ty.is_signed() => self.write(only, &words),
            _ => self.unpack(&words, &elements, ty),
        }
    }

    /// Reads a parameter that is kept in variables or is a launch constant. `None` for anything
    /// else.
    fn load_parameter(&mut self, bytes: u32) -> LowerResult<Option<Vec<Value>>> {
        let indices = |start: u32| start / 4..(start + bytes).div_ceil(4);
        let (start, mut words): (u32, Vec<Value>) = match self.named_address(1)? {
            Some((NameBinding::Words { first, size, .. }, offset)) => {
                let start = place_within(offset, bytes, size).ok_or(LowerError::Malformed)?;
                (start, indices(start).map(|index| self.build.read(first + index)).collect())
            }
            Some((NameBinding::KernelParameter { offset: base }, offset)) => {
                let size = self.function.layout.last().map_or(0, |last| last.end as u32);
                let start = place_within(offset.wrapping_add(base.into()), bytes, size);
                let Some(start) = start else { return Ok(None) };
                let word = |index| self.build.constant(LaunchConstant::Parameter(4 * index));
                (start, indices(start).map(word).collect())
            }
            _ => return Ok(None),
        };
        words[0] = self.build.shift_right(words[0], start % 4 * 8);
        Ok(Some(words))
    }

    pub fn store(&mut self) -> LowerResult {
        let (ty, vector, space) = (self.any_type(0)?, self.vector(), self.space());
        let (ordering, bytes) = (self.ordering()?, ty.bytes() * vector);
        let elements = self.elements(1)?;
        if elements.len() != vector as usize {
            return Err(LowerError::Malformed);
        }
        let mut words = self.pack(&elements, ty)?;
        if let Some((NameBinding::Words { first, size, .. }, offset)) = self.named_address(0)? {
            let start = place_within(offset, bytes, size).ok_or(LowerError::Malformed)?;
            let first = first + start / 4;
            if bytes < 4 {
                let (old, field) =
                    (self.build.read(first), [start % 4 * 8, bytes * 8].map(Value::Word));
                words[0] = self.insert(words[0], old, field[0], field[1]);
            }
            for (variable, word) in (first..).zip(words) {
                self.build.write(variable, word);
            }
            return Ok(());
        }
        if ordering.releases {
            self.build.effect(Fence { sequential: false });
        }
        let address = self.address(0, space)?.ordered(ordering);
        self.store_bytes(address, bytes, &words);
        Ok(())
    }

    /// All the words of a parameter or an argument.
    pub fn words_of(&mut self, binding: NameBinding) -> LowerResult<Vec<Value>> {
        let count = word_count(binding)?;
        self.spend(count as usize)?;
        Ok((0..count).map(|index| self.word_of(binding, index)).collect())
    }

    fn word_of(&mut self, binding: NameBinding, index: u32) -> Value {
        match binding {
            NameBinding::Register(register) => self.build.read(register.first + index),
            NameBinding::Words { first, .. } => self.build.read(first + index),
            NameBinding::Local { offset, .. } => {
                let address = self.local_address(offset + 4 * index);
                self.load_bytes(address, 4)[0]
            }
            _ => ZERO,
        }
    }

    pub fn set_words(&mut self, binding: NameBinding, words: &[Value]) -> LowerResult {
        for (index, &word) in (0..word_count(binding)?).zip(words) {
            match binding {
                NameBinding::Register(register) => self.build.write(register.first + index, word),
                NameBinding::Words { first, .. } => self.build.write(first + index, word),
                NameBinding::Local { offset, .. } => {
                    let address = self.local_address(offset + 4 * index);
                    self.store_bytes(address, 4, &[word]);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn local_address(&mut self, offset: u32) -> MemoryOperand {
        let base = [self.stack_address(offset), Value::Word(StateSpace::Local.tag())];
        MemoryOperand { base, offset: 0, flags: 0 }
    }

    pub fn convert_address(&mut self) -> LowerResult {
        let (ty, opcode) = (self.integer_type()?, if self.take("to") { Subtract } else { Add });
        let space = self.space().ok_or(LowerError::Unknown)?;
        require(ty.bits == 64 || opcode == Subtract)?;
        let [low, high] = self.pair(1, ty)?;
        let high = self.build.word(opcode, &[high, Value::Word(space.tag())]);
        self.set(&[low, high])
    }

    pub fn is_in_space(&mut self) -> LowerResult {
        let wants_constant = self.statement.modifiers == ["const"];
        let (space, address) = (self.space().ok_or(LowerError::Unknown)?, self.pair(1, Type::U64)?);
        let top = self.build.shift_right(address[1], 24);
        let mut result = self.build.word(Equal, &[top, Value::Word(space.tag() >> 24)]);
        if space == StateSpace::Global {
            let is_constant = self.is_in_constant_variable(address)?;
            result =
                self.build.word(if wants_constant { And } else { AndNot }, &[result, is_constant]);
        }
        self.set(&[result])
    }

    fn is_in_constant_variable(&mut self, address: Pair) -> LowerResult<Value> {
        let mut is_inside = ZERO;
        for (index, variable) in self.program.variables().iter().enumerate() {
            if variable.constant {
                self.spend(1)?;
                let start = self.variable_address(index);
                let offset = self.build.wide(Subtract64, address, start);
                let is_in_this =
                    self.less(offset, split(variable.size).map(Value::Word), Type::U64);
                is_inside = self.build.word(Or, &[is_inside, is_in_this]);
            }
        }
        Ok(is_inside)
    }

    pub fn stack(&mut self) -> LowerResult {
        match self.statement.name {
            "alloca" => {
                let [low, high] = self.pair(1, self.integer_type()?)?;
                let is_huge = self.build.word(Less, &[ZERO, high]);
                let size = self.build.word(Or, &[low, is_huge]);
                let align =
                    if self.has_operand(2) { self.integer(2)?.clamp(16, 1 << 23) } else { 16 };
                let address = self.build.emit(Allocate, align as u32, &[size], 1);
                self.set(&address)
            }
            "stacksave" => {
                let top = self.build.word(Opcode::Special(SpecialRegister::StackTop), &[]);
                self.set(&[top])
            }
            _ => {
                let top = self.word(0, Type::U32)?;
                self.build.emit(RestoreStack, 0, &[top], 0);
                Ok(())
            }
        }
    }

    /// An instruction that affects only performance.
    pub fn hint(&mut self) -> LowerResult {
        if self.statement.name == "createpolicy" {
            self.set(&[ZERO])?;
        }
        self.ignore_the_rest();
        Ok(())
    }

    pub fn ignore_the_rest(&mut self) {
        self.statement.modifiers.clear();
        self.statement.operands.clear();
        self.used_operands = 0;
    }
}

pub fn word_count(binding: NameBinding) -> LowerResult<u32> {
    match binding {
        NameBinding::Register(register) => Ok(register.words() as u32),
        NameBinding::Words { size, .. } | NameBinding::Local { size, .. } => Ok(size.div_ceil(4)),
        _ => Err(LowerError::Malformed),
    }
}

/// Returns the offset if `bytes` bytes there lie within `size` and do not straddle two words.
fn place_within(offset: i64, bytes: u32, size: u32) -> Option<u32> {
    let start = u32::try_from(offset).ok()?;
    (start.is_multiple_of(bytes.min(4)) && start.checked_add(bytes)? <= size).then_some(start)
}
