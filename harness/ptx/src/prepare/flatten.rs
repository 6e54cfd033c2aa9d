//! Replaces short branches by selections, and merges blocks that always follow each other.
//!
//! Letting lanes diverge and reconverge costs about as much as ten instructions.

use crate::code::Opcode::{self, *};
use crate::ir::Value::Variable;
use crate::ir::{BasicBlock, IrFunction, IrInstruction, Terminator, TerminatorKind, Value};

/// The most instructions and assignments in the two arms of a branch that is replaced.
const MOST_IN_ARMS: usize = 10;
/// Each pass removes one more level of nesting.
const PASSES: usize = 3;

struct Flattener<'f> {
    function: &'f mut IrFunction,
    predecessors: Vec<u32>,
    /// For each variable, which assignment of the growing block sets it, if one does.
    places: Vec<Option<usize>>,
}

/// Returns whether anything changed. Unreachable blocks are left for `order` to drop.
pub fn flatten(function: &mut IrFunction) -> bool {
    let mut predecessors = vec![0; function.blocks.len()];
    for &successor in function.blocks.iter().flat_map(|block| &block.end.successors) {
        predecessors[successor] += 1;
    }
    let places = vec![None; function.variables as usize];
    let mut flattener = Flattener { function, predecessors, places };
    let mut has_changed = false;
    for _ in 0..PASSES {
        for index in 0..flattener.function.blocks.len() {
            has_changed |= flattener.grow(index);
        }
    }
    has_changed
}

impl Flattener<'_> {
    fn grow(&mut self, index: usize) -> bool {
        let (mut block, mut has_grown) = (std::mem::take(&mut self.function.blocks[index]), false);
        for (place, &(variable, _)) in block.assignments.iter().enumerate() {
            self.places[variable as usize] = Some(place);
        }
        while self.absorb_next(&mut block, index) || self.absorb_arms(&mut block, index) {
            has_grown = true;
        }
        for &(variable, _) in &block.assignments {
            self.places[variable as usize] = None;
        }
        self.function.blocks[index] = block;
        has_grown
    }

    fn absorb_next(&mut self, block: &mut BasicBlock, index: usize) -> bool {
        let (TerminatorKind::Jump, &[next]) = (&block.end.kind, &block.end.successors[..]) else {
            return false;
        };
        if next == index || self.predecessors[next] != 1 {
            return false;
        }
        let (assignments, end) = self.append(block, next);
        for (variable, value) in assignments {
            self.assign(block, variable, value);
        }
        block.end = end;
        true
    }

    /// If the block is cheap and safe to run in all lanes, returns its successor and its cost.
    fn arm(&self, index: usize) -> Option<(usize, usize)> {
        let BasicBlock { instructions, assignments, end } = &self.function.blocks[index];
        let cost = instructions.len() + assignments.len();
        let is_arm = self.predecessors[index] == 1
            && end.kind == TerminatorKind::Jump
            && cost <= MOST_IN_ARMS
            && instructions.iter().all(is_cheap_and_harmless);
        Some((*end.successors.first()?, cost)).filter(|_| is_arm)
    }

    fn absorb_arms(&mut self, block: &mut BasicBlock, index: usize) -> bool {
        let (TerminatorKind::Branch, &[first, second]) =
            (&block.end.kind, &block.end.successors[..])
        else {
            return false;
        };
        let (join, arms) = match (self.arm(first), self.arm(second)) {
            (Some((join, a)), Some((same, b))) if join == same && a + b <= MOST_IN_ARMS => {
                (join, [Some(first), Some(second)])
            }
            (Some((join, _)), _) if join == second => (join, [Some(first), None]),
            (_, Some((join, _))) if join == first => (join, [None, Some(second)]),
            _ => return false,
        };
        debug_assert!(
            !arms.contains(&Some(index)),
            "the growing block is taken out, so it is no arm"
        );
        let [if_true, if_false] =
            arms.map(|arm| arm.map(|arm| self.append(block, arm).0).unwrap_or_default());
        let mut variables: Vec<u32> = if_true.iter().chain(&if_false).map(|it| it.0).collect();
        variables.sort_unstable();
        variables.dedup();
        for variable in variables {
            let old = self.current(block, Variable(variable));
            let [a, b] = [&if_true, &if_false]
                .map(|arm| arm.iter().find(|it| it.0 == variable).map_or(old, |it| it.1));
            let chosen = self.function.new_temporary();
            block.instructions.push(IrInstruction::new(
                Select,
                0,
                &[a, b, block.end.sources[0]],
                &[chosen],
            ));
            self.assign(block, variable, chosen);
        }
        self.predecessors[join] -= 1;
        block.end = Terminator::jump(join);
        true
    }

    /// Moves the instructions of `other` to the end of `block`, and returns its assignments and
    /// terminator.
    fn append(&mut self, block: &mut BasicBlock, other: usize) -> (Vec<(u32, Value)>, Terminator) {
        let BasicBlock { mut instructions, mut assignments, mut end } =
            std::mem::take(&mut self.function.blocks[other]);
        let computed = instructions.iter_mut().flat_map(IrInstruction::sources_mut);
        for value in
            computed.chain(assignments.iter_mut().map(|it| &mut it.1)).chain(&mut end.sources)
        {
            *value = self.current(block, *value);
        }
        block.instructions.append(&mut instructions);
        (assignments, end)
    }

    /// What a value would be after the block's assignments.
    fn current(&self, block: &BasicBlock, value: Value) -> Value {
        let Variable(variable) = value else { return value };
        self.places[variable as usize].map_or(value, |place| block.assignments[place].1)
    }

    fn assign(&mut self, block: &mut BasicBlock, variable: u32, value: Value) {
        match *self.places[variable as usize].get_or_insert(block.assignments.len()) {
            place if place == block.assignments.len() => block.assignments.push((variable, value)),
            place => block.assignments[place].1 = value,
        }
    }
}

fn is_cheap_and_harmless(instruction: &IrInstruction) -> bool {
    !instruction.has_effect()
        && !matches!(instruction.opcode, EachLane | Divide | Allocate | Opcode::Special(_))
}
