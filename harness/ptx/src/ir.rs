//! A function between its text and its [`crate::code::Bytecode`]: blocks of operations on words.
//!
//! Within a block nothing is overwritten. Each result is a new temporary, and variables keep the
//! values that they came with until the block's assignments, which all happen at once at its end.
//! So an instruction can be changed or fused without a look at those around it.

use crate::code::{LaneFunction, LaunchConstant, MemoryNeeds, Opcode, SLOTS, SiteAction};
use crate::hash::Map;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Word(u32),
    /// An index in [`ConstantPool`].
    Constant(u32),
    /// It is set once, and used only in the same block.
    Temporary(u32),
    Variable(u32),
}

/// The low and the high word of 64 bits.
pub type Pair = [Value; 2];

pub const ZERO: Value = Value::Word(0);
/// Also the predicate that is true.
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
    /// Variables that nothing else sets.
    pub results: Vec<u32>,
    pub successors: Vec<usize>,
}

#[derive(Clone, Default, PartialEq)]
pub enum TerminatorKind {
    #[default]
    Jump,
    /// To the first successor if its source is true, and else to the second.
    Branch,
    /// The same, by one of the comparisons that has a branch of its own.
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
    /// It starts at the first.
    pub blocks: Vec<BasicBlock>,
    pub temporaries: u32,
    pub variables: u32,
    pub constants: ConstantPool,
    /// The variables that hold its arguments.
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

    /// Whether it must run even if its results are not used. A load must, to check its address.
    pub fn has_effect(&self) -> bool {
        self.result_count == 0 || matches!(self.opcode, Opcode::Load(_) | Opcode::Atomic(_))
    }
}

impl BasicBlock {
    /// Every value that it reads, once for each time.
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        let computed = self.instructions.iter().flat_map(IrInstruction::sources);
        computed.chain(self.assignments.iter().map(|it| &it.1)).chain(&self.end.sources).copied()
    }

    /// The variables that it sets.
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
