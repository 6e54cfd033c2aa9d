//! Reads and sets the operands of the statement that is being lowered.

use super::names::{NameBinding, Register};
use super::{LowerError, LowerResult, Lowering};
use crate::StateSpace;
use crate::address::{FUNCTIONS, split};
use crate::code::{LaunchConstant, Opcode, SharedName, SharedVariable, SpecialRegister};
use crate::ir::{ONES, Pair, Value, ZERO};
use crate::parse::{Number, Operand, Type};
use crate::program::LinkedSymbol;

/// Four words, which is enough for any type.
pub type OperandWords = [Value; 4];

/// An operand whose name has been looked up.
#[derive(Clone, Copy)]
pub enum ResolvedOperand {
    Register(Register),
    Number(Number),
    Computed(Pair),
    /// `_`, where a result is not wanted.
    Sink,
}

/// Where a variable or a function is, within its space.
pub struct SymbolLocation {
    pub space: StateSpace,
    pub address: Pair,
    /// The size of an element.
    element: u32,
}

impl<'t> Lowering<'t> {
    pub fn operand(&mut self, index: usize) -> LowerResult<Operand<'t>> {
        let operand = *self.statement.operands.get(index).ok_or(LowerError::Malformed)?;
        self.used_operands |= 1 << index;
        Ok(operand)
    }

    pub fn has_operand(&self, index: usize) -> bool {
        index < self.statement.operands.len()
    }

    pub fn binding(&mut self, name: &str) -> Option<NameBinding> {
        self.names.find(name, |count| self.build.new_variables(count))
    }

    pub fn register(&mut self, name: &str) -> Option<Register> {
        if let Some(NameBinding::Register(register)) = self.binding(name) {
            return Some(register);
        }
        let (name, element) = name.split_once('.')?;
        let NameBinding::Register(register) = self.binding(name)? else { return None };
        let index =
            ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|it| *it == element)?;
        let index = index as u32 % 4;
        (index < register.vector).then(|| register.element(index))
    }

    pub fn location(&mut self, name: &str) -> LowerResult<SymbolLocation> {
        let (space, low, element) = match self.binding(name) {
            Some(NameBinding::Local { offset, element, .. }) => {
                (StateSpace::Local, self.stack_address(offset), element)
            }
            Some(NameBinding::KernelParameter { offset }) => {
                (StateSpace::Parameter, Value::Word(offset), 1)
            }
            Some(NameBinding::Shared { variable, element }) => (
                StateSpace::Shared,
                self.build.constant(LaunchConstant::Shared(variable.name)),
                element,
            ),
            Some(NameBinding::Words { is_own, .. }) => {
                self.takes_parameter_address |= is_own;
                return Err(LowerError::Malformed);
            }
            Some(_) => return Err(LowerError::Malformed),
            None => return self.module_location(name),
        };
        Ok(SymbolLocation { space, address: [low, ZERO], element })
    }

    pub fn stack_address(&mut self, offset: u32) -> Value {
        if self.function.header.is_kernel {
            return Value::Word(offset);
        }
        let base = self.build.word(Opcode::Special(SpecialRegister::StackBase), &[]);
        self.build.word(Opcode::Add, &[base, Value::Word(offset)])
    }

    pub fn variable_address(&mut self, index: usize) -> Pair {
        [false, true].map(|high| {
            self.build.constant(LaunchConstant::Address { variable: index as u32, high })
        })
    }

    fn module_location(&mut self, name: &str) -> LowerResult<SymbolLocation> {
        // An unknown name may be an unsupported special register, or belong to a module that was
        // not linked.
        let symbol = self.program.symbol(self.function.module, name).ok_or(LowerError::Unknown)?;
        let (space, address, element) = match symbol {
            LinkedSymbol::Function(index) => {
                (StateSpace::Global, [index as u32, FUNCTIONS].map(Value::Word), 1)
            }
            LinkedSymbol::Variable(index) => {
                (StateSpace::Global, self.variable_address(index), self.program.element_size(index))
            }
            LinkedSymbol::Shared(index) => {
                let (declared, name) =
                    (&self.program.shared[index], SharedName::Module(index as u32));
                let (size, align) = (declared.size(), declared.attributes.align);
                self.build.function.needs.shared.push(SharedVariable { name, size, align });
                let address = [self.build.constant(LaunchConstant::Shared(name)), ZERO];
                (StateSpace::Shared, address, declared.attributes.ty.bytes())
            }
        };
        Ok(SymbolLocation { space, address, element })
    }

    pub fn resolve(&mut self, operand: Operand) -> LowerResult<ResolvedOperand> {
        Ok(match operand {
            Operand::Name("_") => ResolvedOperand::Sink,
            Operand::Name(name) => match self.register(name) {
                Some(register) => ResolvedOperand::Register(register),
                None => ResolvedOperand::Computed(match self.special_register(name) {
                    Some(value) => value,
                    None => self.location(name)?.address,
                }),
            },
            Operand::Number(number) => ResolvedOperand::Number(number),
            Operand::Not(name) => {
                let register = self.register(name).ok_or(LowerError::Malformed)?;
                let value = self.build.read(register.first);
                ResolvedOperand::Computed([self.build.not(value), ZERO])
            }
            Operand::Sum(name, addend) => {
                let base = self.resolve(Operand::Name(name))?;
                let [low, high, ..] = self.read(base, Type::U64)?;
                ResolvedOperand::Computed(self.offset([low, high], addend))
            }
            Operand::Element(name, index) => {
                let SymbolLocation { address, element, .. } = self.location(name)?;
                ResolvedOperand::Computed(self.offset(address, index.wrapping_mul(element.into())))
            }
            _ => return Err(LowerError::Malformed),
        })
    }

    pub fn offset(&mut self, address: Pair, by: i64) -> Pair {
        self.build.wide(Opcode::Add64, address, split(by as u64).map(Value::Word))
    }

    pub fn resolved(&mut self, index: usize) -> LowerResult<ResolvedOperand> {
        let operand = self.operand(index)?;
        self.resolve(operand)
    }

    /// The elements of a list or of a vector register. Anything else is one element.
    pub fn elements(&mut self, index: usize) -> LowerResult<Vec<ResolvedOperand>> {
        match self.operand(index)? {
            Operand::List(start, end) => {
                (start..end).map(|at| self.resolve(self.statement.elements[at])).collect()
            }
            operand => Ok(match self.resolve(operand)? {
                ResolvedOperand::Register(register) => (0..register.vector)
                    .map(|at| ResolvedOperand::Register(register.element(at)))
                    .collect(),
                single => vec![single],
            }),
        }
    }

    pub fn read(&mut self, operand: ResolvedOperand, ty: Type) -> LowerResult<OperandWords> {
        let mut words = [ZERO; 4];
        match operand {
            ResolvedOperand::Register(register) => {
                for (at, word) in
                    words.iter_mut().enumerate().take(register.words().min(ty.words()))
                {
                    *word = self.build.read(register.first + at as u32);
                }
            }
            ResolvedOperand::Number(number) if ty == Type::PREDICATE => {
                words[0] = if number == Number::Integer(0) { ZERO } else { ONES };
            }
            ResolvedOperand::Number(number) => {
                return self
                    .read(ResolvedOperand::Computed(split(number.bits(ty)).map(Value::Word)), ty);
            }
            ResolvedOperand::Computed([low, high]) => {
                words[0] = low;
                words[1] = if ty.bits > 32 { high } else { ZERO };
            }
            ResolvedOperand::Sink => return Err(LowerError::Malformed),
        }
        Ok(words)
    }

    /// The high word is zero if the type is narrow.
    pub fn pair(&mut self, index: usize, ty: Type) -> LowerResult<Pair> {
        let operand = self.resolved(index)?;
        let [low, high, ..] = self.read(operand, ty)?;
        Ok([low, high])
    }

    pub fn word(&mut self, index: usize, ty: Type) -> LowerResult<Value> {
        Ok(self.pair(index, ty)?[0])
    }

    /// Like [`Self::pair`], but a narrow integer is extended to 32 bits.
    pub fn extended(&mut self, index: usize, ty: Type) -> LowerResult<Pair> {
        let [low, high] = self.pair(index, ty)?;
        Ok([self.extend(low, ty), high])
    }

    pub fn extend(&mut self, word: Value, ty: Type) -> Value {
        let unused = 32u32.saturating_sub(ty.bits);
        if unused == 0 {
            word
        } else if ty.is_signed() {
            let top = self.build.shift_left(word, unused);
            self.build.word(Opcode::ShiftRightSigned, &[top, Value::Word(unused)])
        } else {
            self.build.and(word, u32::MAX >> unused)
        }
    }

    pub fn integer(&mut self, index: usize) -> LowerResult<i64> {
        match self.operand(index)? {
            Operand::Number(Number::Integer(value)) => Ok(value),
            _ => Err(LowerError::Malformed),
        }
    }

    /// Sets a variable in the lanes that the statement's guard allows.
    pub fn assign(&mut self, variable: u32, mut value: Value) {
        if let Some(guard) = self.guard {
            let old = self.build.read(variable);
            value = self.build.select(guard, value, old);
        }
        self.build.write(variable, value);
    }

    pub fn write(&mut self, operand: ResolvedOperand, words: &[Value]) -> LowerResult {
        match operand {
            ResolvedOperand::Register(register) => {
                for at in 0..register.words() {
                    self.assign(register.first + at as u32, words.get(at).copied().unwrap_or(ZERO));
                }
                Ok(())
            }
            ResolvedOperand::Sink => Ok(()),
            _ => Err(LowerError::Malformed),
        }
    }

    /// For `ld` and `cvt`, which fill a register that is wider than their type.
    pub fn write_extended(
        &mut self,
        operand: ResolvedOperand,
        words: &[Value],
        ty: Type,
    ) -> LowerResult {
        if !matches!(operand, ResolvedOperand::Register(it) if it.ty.bits > ty.bits) || ty.bits > 32
        {
            return self.write(operand, words);
        }
        let low = self.extend(words[0], ty);
        let high = if ty.is_signed() { self.build.sign(low) } else { ZERO };
        self.write(operand, &[low, high])
    }

    /// Sets the first operand.
    pub fn set(&mut self, words: &[Value]) -> LowerResult {
        let operand = self.resolved(0)?;
        self.write(operand, words)
    }

    /// The two sides of a first operand like `a|p`. The second is a sink if there is only one.
    pub fn destinations(&mut self) -> LowerResult<[ResolvedOperand; 2]> {
        Ok(match self.operand(0)? {
            Operand::Pair(a, b) => {
                [self.resolve(Operand::Name(a))?, self.resolve(Operand::Name(b))?]
            }
            single => [self.resolve(single)?, ResolvedOperand::Sink],
        })
    }

    /// Packs `elements` into consecutive words.
    pub fn pack(&mut self, elements: &[ResolvedOperand], ty: Type) -> LowerResult<Vec<Value>> {
        let mut words = Vec::new();
        for (index, &element) in elements.iter().enumerate() {
            let value = self.read(element, ty)?;
            match (index as u32 * ty.bits % 32, words.last_mut()) {
                (shift @ 1.., Some(last)) => {
                    let below = self.build.and(*last, !(u32::MAX << shift));
                    let above = self.build.shift_left(value[0], shift);
                    *last = self.build.word(Opcode::Or, &[below, above]);
                }
                _ => words.extend(&value[..ty.words()]),
            }
        }
        Ok(words)
    }

    pub fn unpack(
        &mut self,
        words: &[Value],
        elements: &[ResolvedOperand],
        ty: Type,
    ) -> LowerResult {
        for (index, &element) in elements.iter().enumerate() {
            let (at, shift) = (index * ty.bits as usize / 32, index as u32 * ty.bits % 32);
            let own = words.get(at..at + ty.words()).ok_or(LowerError::Malformed)?;
            if shift == 0 {
                self.write_extended(element, own, ty)?;
            } else {
                let shifted = self.build.shift_right(own[0], shift);
                self.write_extended(element, &[shifted], ty)?;
            }
        }
        Ok(())
    }
}
