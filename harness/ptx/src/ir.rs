//! The intermediate representation: basic blocks of operations on 32-bit words.
//!
//! Nothing is overwritten within a block. Each result is a new temporary, and variables keep their
//! values until the block's assignments, which all happen together at its end. An instruction can
//! therefore be changed or fused without checking those around it.

use crate::code::{LaneFunction, LaunchConstant, MemoryNeeds, Opcode, SLOTS, SiteAction};
use crate::hash::Map;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Word(u32),
    /// An index in [`ConstantPool`].
    Constant(u32),
    /// Set once, and used only in the block that sets it.
    Temporary(u32),
    Variable(u32),
}

/// The low and the high word of 64 bits.
pub type Pair = [Value; 2];

pub const ZERO: Value = Value::Word(0);
/// All bits set, which is also how a true predicate is stored.
pub const ONES: Value = Value::Word(u32::MAX);

#[derive(Clone, Copy, Debug)]
pub struct IrInstruction {
    pub opcode: Opcode,
    pub immediate: u32,
    source_count: u8,
    result_count: u8,
    /// As in [`crate::code::Op::slots`].
    values: [Value; SLOTS],
}

#[derive(Default)]
pub struct BasicBlock {
    pub instructions: Vec<IrInstruction>,
    pub assignments: Vec<(u32, Value)>,
    pub end: Terminator,
}

#[derive(Default)]
pub struct Terminator {
    pub kind: TerminatorKind,
    pub sources: Vec<Value>,
    /// The variables that receive a site's results. Nothing else sets them.
    pub results: Vec<u32>,
    pub successors: Vec<usize>,
}

#[derive(Clone, Default, PartialEq)]
pub enum TerminatorKind {
    #[default]
    Jump,
    /// Goes to the first successor if the source is true, and otherwise to the second.
    Branch,
    /// Like `Branch`, with the comparison fused in.
    Compare(Opcode),
    Site(SiteAction),
}

#[derive(Default)]
pub struct ConstantPool {
    all: Vec<LaunchConstant>,
    indices: Map<LaunchConstant, u32>,
}

#[derive(Default)]
pub struct IrFunction {
    /// The first block is the entry.
    pub blocks: Vec<BasicBlock>,
    pub temporaries: u32,
    pub variables: u32,
    pub constants: ConstantPool,
    /// The variables that hold the function's arguments.
    pub parameters: Vec<u32>,
    pub lane_functions: Vec<LaneFunction>,
    pub needs: MemoryNeeds,
}

impl IrInstruction {
    pub fn new(opcode: Opcode, immediate: u32, sources: &[Value], results: &[Value]) -> Self {
        assert!(sources.len() + results.len() <= SLOTS, "{opcode:?} has too many operands");
        let mut values = [ZERO; SLOTS];
        values[..sources.len()].copy_from_slice(sources);
        values[SLOTS - results.len()..].copy_from_slice(results);
        let (source_count, result_count) = (sources.len() as u8, results.len() as u8);
        Self { opcode, immediate, source_count, result_count, values }
    }

    pub fn sources(&self) -> &[Value] {
        &self.values[..self.source_count.into()]
    }

    pub fn sources_mut(&mut self) -> &mut [Value] {
        &mut self.values[..self.source_count.into()]
    }

    pub fn results(&self) -> &[Value] {
        &self.values[SLOTS - usize::from(self.result_count)..]
    }

    /// Whether the instruction must run even if its results are unused. A load must, so that its
    /// address is checked.
    pub fn has_effect(&self) -> bool {
        self.result_count == 0 || matches!(self.opcode, Opcode::Load(_) | Opcode::Atomic(_))
    }
}

impl BasicBlock {
    /// Every value that the block reads, with repeats.
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        let computed = self.instructions.iter().flat_map(IrInstruction::sources);
        computed.chain(self.assignments.iter().map(|it| &it.1)).chain(&self.end.sources).copied()
    }

    /// The variables that the block sets.
    pub fn writes(&self) -> impl Iterator<Item = u32> {
        self.assignments.iter().map(|it| it.0).chain(self.end.results.iter().copied())
    }
}

impl Terminator {
    pub fn jump(to: usize) -> Self {
        Self { successors: vec![to], ..Self::default() }
    }
}

impl ConstantPool {
    pub fn value(&mut self, constant: LaunchConstant) -> Value {
        Value::Constant(*self.indices.entry(constant).or_insert_with(|| {
            self.all.push(constant);
            self.all.len() as u32 - 1
        }))
    }

    pub fn get(&self, value: Value) -> Option<LaunchConstant> {
        match value {
            Value::Word(word) => Some(LaunchConstant::Word(word)),
            Value::Constant(index) => Some(self.all[index as usize]),
            _ => None,
        }
    }
}

impl IrFunction {
    pub fn new_temporary(&mut self) -> Value {
        self.temporaries += 1;
        Value::Temporary(self.temporaries - 1)
    }
}
