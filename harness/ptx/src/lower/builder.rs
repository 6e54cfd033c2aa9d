//! Adds operations and blocks to a function.

use crate::code::{LaunchConstant, Opcode, SiteAction};
use crate::ir::{
    BasicBlock, IrFunction, IrInstruction, ONES, Pair, Terminator, TerminatorKind, Value, ZERO,
};

pub struct IrBuilder {
    pub function: IrFunction,
    current: usize,
    /// For each variable, the last block that set it, and the index of that assignment in the
    /// block.
    latest: Vec<(u32, u32)>,
}

impl IrBuilder {
    pub fn new() -> Self {
        let function = IrFunction { blocks: vec![BasicBlock::default()], ..IrFunction::default() };
        Self { function, current: 0, latest: Vec::new() }
    }

    /// Returns the first of `count` consecutive variables.
    pub fn new_variables(&mut self, count: usize) -> u32 {
        let first = self.function.variables;
        self.function.variables += count as u32;
        self.latest.resize(self.function.variables as usize, (u32::MAX, 0));
        first
    }

    pub fn read(&self, variable: u32) -> Value {
        match self.latest[variable as usize] {
            (block, index) if block as usize == self.current => {
                self.function.blocks[self.current].assignments[index as usize].1
            }
            _ => Value::Variable(variable),
        }
    }

    pub fn write(&mut self, variable: u32, value: Value) {
        let assignments = &mut self.function.blocks[self.current].assignments;
        match &mut self.latest[variable as usize] {
            (block, index) if *block as usize == self.current => {
                assignments[*index as usize].1 = value;
            }
            latest => {
                *latest = (self.current as u32, assignments.len() as u32);
                assignments.push((variable, value));
            }
        }
    }

    pub fn constant(&mut self, constant: LaunchConstant) -> Value {
        self.function.constants.value(constant)
    }

    /// Returns the instruction's `count` results, padded with zeros to four.
    pub fn emit(
        &mut self,
        opcode: Opcode,
        immediate: u32,
        sources: &[Value],
        count: usize,
    ) -> [Value; 4] {
        let mut results = [ZERO; 4];
        results[..count].fill_with(|| self.function.new_temporary());
        let instruction = IrInstruction::new(opcode, immediate, sources, &results[..count]);
        self.function.blocks[self.current].instructions.push(instruction);
        results
    }

    pub fn effect(&mut self, opcode: Opcode) {
        self.emit(opcode, 0, &[], 0);
    }

    pub fn word(&mut self, opcode: Opcode, sources: &[Value]) -> Value {
        self.emit(opcode, 0, sources, 1)[0]
    }

    pub fn pair(&mut self, opcode: Opcode, sources: &[Value]) -> Pair {
        let [low, high, ..] = self.emit(opcode, 0, sources, 2);
        [low, high]
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.word(Opcode::Xor, &[value, ONES])
    }

    pub fn and(&mut self, value: Value, mask: u32) -> Value {
        self.word(Opcode::And, &[value, Value::Word(mask)])
    }

    pub fn shift_left(&mut self, value: Value, by: u32) -> Value {
        self.word(Opcode::ShiftLeft, &[value, Value::Word(by)])
    }

    pub fn shift_right(&mut self, value: Value, by: u32) -> Value {
        self.word(Opcode::ShiftRight, &[value, Value::Word(by)])
    }

    /// All ones if the value is negative.
    pub fn sign(&mut self, value: Value) -> Value {
        self.word(Opcode::ShiftRightSigned, &[value, Value::Word(31)])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.word(Opcode::Select, &[if_true, if_false, condition])
    }

    pub fn select_pair(&mut self, condition: Value, if_true: Pair, if_false: Pair) -> Pair {
        [0, 1].map(|half| self.select(condition, if_true[half], if_false[half]))
    }

    /// An operation with two 64-bit operands and a 64-bit result.
    pub fn wide(&mut self, opcode: Opcode, a: Pair, b: Pair) -> Pair {
        self.pair(opcode, [a, b].as_flattened())
    }

    pub fn lane_function(
        &mut self,
        it: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static,
    ) -> u32 {
        self.function.lane_functions.push(Box::new(it));
        self.function.lane_functions.len() as u32 - 1
    }

    /// Calls `compute` for each lane, with up to three operands. This is about twenty times slower
    /// than an opcode.
    pub fn each_lane(
        &mut self,
        operands: &[Pair],
        compute: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Pair {
        let mut sources = [[ZERO; 2]; 3];
        sources[..operands.len()].copy_from_slice(operands);
        let index = self.lane_function(compute);
        let [low, high, ..] = self.emit(Opcode::EachLane, index, sources.as_flattened(), 2);
        [low, high]
    }

    pub fn new_block(&mut self) -> usize {
        self.function.blocks.push(BasicBlock::default());
        self.function.blocks.len() - 1
    }

    /// Ends the current block and continues in `next`. The block's temporaries become invalid.
    pub fn end(&mut self, end: Terminator, next: usize) {
        self.function.blocks[self.current].end = end;
        self.current = next;
    }

    pub fn fall_into(&mut self, next: usize) {
        self.end(Terminator::jump(next), next);
    }

    /// Continues in a block that runs only where `condition` holds. Returns the block that follows
    /// it.
    pub fn skip_unless(&mut self, condition: Value) -> usize {
        let (inside, after) = (self.new_block(), self.new_block());
        let (sources, successors) = (vec![condition], vec![inside, after]);
        self.end(
            Terminator { kind: TerminatorKind::Branch, sources, results: Vec::new(), successors },
            inside,
        );
        after
    }

    /// Ends the block with an action after which the lanes continue, and returns its results.
    pub fn site(&mut self, action: SiteAction, sources: Vec<Value>, count: usize) -> Vec<Value> {
        let (first, next) = (self.new_variables(count), self.new_block());
        let results = first..first + count as u32;
        let (kind, successors) = (TerminatorKind::Site(action), vec![next]);
        self.end(
            Terminator { kind, sources, results: results.clone().collect(), successors },
            next,
        );
        results.map(Value::Variable).collect()
    }

    /// Ends the block with an action after which no lane continues.
    pub fn leave(&mut self, action: SiteAction, sources: Vec<Value>) {
        let unreached = self.new_block();
        self.end(
            Terminator { kind: TerminatorKind::Site(action), sources, ..Terminator::default() },
            unreached,
        );
    }
}
