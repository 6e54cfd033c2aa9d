//! Register allocation: gives each value a plane, and emits the bytecode. The fewer the planes, the
//! better a warp stays in the cache.
//!
//! Temporaries never share a plane with variables. Lanes wait only between basic blocks, where no
//! temporary is live, so a temporary can safely be written in all lanes, running or not.

use super::liveness;
use crate::KernelFault;
use crate::code::{
    Bytecode, CollectiveOp, ControlSite, LaunchConstant, Op, Opcode, PlaneIndex, SLOTS, SiteAction,
};
use crate::hash::Map;
use crate::ir::Value::{Temporary, Variable};
use crate::ir::{
    BasicBlock, ConstantPool, IrFunction, IrInstruction, Terminator, TerminatorKind, Value,
};

#[derive(Default)]
struct Allocator {
    constants: ConstantPool,
    planes: usize,
    constant_slots: Map<Value, PlaneIndex>,
    variable_slots: Vec<PlaneIndex>,
    free_for_variables: Vec<PlaneIndex>,
    all_for_variables: Vec<PlaneIndex>,
    free_for_temporaries: Vec<PlaneIndex>,
    temporaries: Vec<LiveRange>,
    /// For each variable, the time of its last read so far.
    last_reads: Vec<usize>,
    /// For each variable, the start time of the last block that set it.
    set_since: Vec<usize>,
    /// The number of the current instruction, from one.
    time: usize,
    ops: Vec<Op>,
    /// The ops whose immediate is still the number of a block.
    branches: Vec<usize>,
    sites: Vec<ControlSite>,
}

#[derive(Clone, Copy, Default)]
struct LiveRange {
    born: usize,
    last_read: usize,
    slot: PlaneIndex,
    /// The variable that the temporary is assigned to, if it is computed directly into that plane.
    variable: Option<u32>,
}

pub fn allocate(function: IrFunction) -> Result<Bytecode, KernelFault> {
    let (mut starting, mut ending) =
        (vec![Vec::new(); function.blocks.len()], vec![Vec::new(); function.blocks.len()]);
    for (variable, span) in liveness::spans(&function).into_iter().enumerate() {
        if let Some((first, last)) = span {
            starting[first].push(variable);
            ending[last].push(variable);
        }
    }
    let variables = function.variables as usize;
    let mut allocator = Allocator {
        constants: function.constants,
        variable_slots: vec![0; variables],
        temporaries: vec![LiveRange::default(); function.temporaries as usize],
        last_reads: vec![0; variables],
        set_since: vec![0; variables],
        ..Allocator::default()
    };
    let mut addresses = Vec::new();
    for (index, mut block) in function.blocks.into_iter().enumerate() {
        for &variable in &starting[index] {
            allocator.variable_slots[variable] = allocator.variable_plane();
        }
        addresses.push(allocator.ops.len() as u32);
        allocator.block(&mut block);
        allocator.end(block.end, index + 1);
        for &variable in &ending[index] {
            allocator.free_for_variables.push(allocator.variable_slots[variable]);
        }
    }
    if allocator.planes > usize::from(PlaneIndex::MAX) {
        return Err(KernelFault::Lacking(
            "a function with over 65,535 live values and constants".into(),
        ));
    }
    for &branch in &allocator.branches {
        let target = &mut allocator.ops[branch].immediate;
        *target = addresses[*target as usize];
    }
    for target in allocator.sites.iter_mut().flat_map(|site| &mut site.targets) {
        *target = addresses[*target as usize];
    }
    Ok(Bytecode {
        constants: allocator.constant_planes(),
        parameters: function
            .parameters
            .iter()
            .map(|&it| allocator.variable_slots[it as usize])
            .collect(),
        ops: allocator.ops,
        sites: allocator.sites,
        lane_functions: function.lane_functions,
        planes: allocator.planes,
        variables: allocator.all_for_variables,
        needs: function.needs,
    })
}

impl Allocator {
    fn new_plane(&mut self) -> PlaneIndex {
        self.planes += 1;
        (self.planes - 1) as PlaneIndex
    }

    fn variable_plane(&mut self) -> PlaneIndex {
        self.free_for_variables.pop().unwrap_or_else(|| {
            let slot = self.new_plane();
            self.all_for_variables.push(slot);
            slot
        })
    }

    fn constant_planes(&self) -> Vec<(PlaneIndex, LaunchConstant)> {
        let plane = |(&value, &slot)| Some((slot, self.constants.get(value)?));
        self.constant_slots.iter().filter_map(plane).collect()
    }

    fn slot(&mut self, value: Value) -> PlaneIndex {
        match value {
            Temporary(index) => self.temporaries[index as usize].slot,
            Variable(index) => self.variable_slots[index as usize],
            _ => self.constant_slots.get(&value).copied().unwrap_or_else(|| {
                let slot = self.new_plane();
                self.constant_slots.insert(value, slot);
                slot
            }),
        }
    }

    fn block(&mut self, block: &mut BasicBlock) {
        let start = self.time + 1;
        self.save_overwritten(block, start);
        for instruction in &block.instructions {
            self.note(instruction);
        }
        let copies_from = block.instructions.len();
        for &(variable, value) in &block.assignments {
            if let Temporary(index) = value
                && let life @ LiveRange { variable: None, .. } =
                    &mut self.temporaries[index as usize]
                && self.last_reads[variable as usize] <= life.born
            {
                life.variable = Some(variable);
            } else {
                block.instructions.push(IrInstruction::new(
                    Opcode::Copy,
                    0,
                    &[value],
                    &[Variable(variable)],
                ));
            }
        }
        for copy in &block.instructions[copies_from..] {
            self.note(copy);
        }
        self.time += 1;
        self.note_reads(&block.end.sources);
        for (time, instruction) in (start..).zip(&block.instructions) {
            self.instruction(instruction, time);
        }
    }

    /// A block's assignments happen together, and its terminator sees the values from before them.
    /// So this copies any variable that the block both overwrites and still needs.
    fn save_overwritten(&mut self, block: &mut BasicBlock, start: usize) {
        for &(variable, _) in &block.assignments {
            self.set_since[variable as usize] = start;
        }
        for value in block.assignments.iter_mut().map(|it| &mut it.1).chain(&mut block.end.sources)
        {
            if matches!(*value, Variable(variable) if self.set_since[variable as usize] == start) {
                let saved = Temporary(self.temporaries.len() as u32);
                self.temporaries.push(LiveRange::default());
                block.instructions.push(IrInstruction::new(Opcode::Copy, 0, &[*value], &[saved]));
                *value = saved;
            }
        }
    }

    fn note(&mut self, instruction: &IrInstruction) {
        self.time += 1;
        self.note_reads(instruction.sources());
        for result in instruction.results() {
            if let Temporary(index) = *result {
                self.temporaries[index as usize] =
                    LiveRange { born: self.time, last_read: self.time, ..LiveRange::default() };
            }
        }
    }

    fn note_reads(&mut self, values: &[Value]) {
        for value in values {
            match *value {
                Temporary(index) => self.temporaries[index as usize].last_read = self.time,
                Variable(index) => self.last_reads[index as usize] = self.time,
                _ => {}
            }
        }
    }

    /// Frees the planes of those temporaries that are not read after `time`.
    fn release(&mut self, values: &[Value], time: usize) {
        for value in values {
            if let Temporary(index) = *value
                && let life @ LiveRange { variable: None, .. } =
                    &mut self.temporaries[index as usize]
                && life.last_read == time
            {
                life.last_read = 0;
                self.free_for_temporaries.push(life.slot);
            }
        }
    }

    /// A result may share a plane with a source, but never with another result.
    fn instruction(&mut self, instruction: &IrInstruction, time: usize) {
        let (mut slots, mut kept, results) = ([0; SLOTS], 0, instruction.results());
        for (slot, &source) in slots.iter_mut().zip(instruction.sources()) {
            *slot = self.slot(source);
        }
        self.release(instruction.sources(), time);
        for (slot, &result) in slots[SLOTS - results.len()..].iter_mut().zip(results) {
            let mut is_variable = true;
            if let Temporary(index) = result {
                let variable = self.temporaries[index as usize].variable;
                is_variable = variable.is_some();
                self.temporaries[index as usize].slot = match variable {
                    Some(variable) => self.variable_slots[variable as usize],
                    None => self.free_for_temporaries.pop().unwrap_or_else(|| self.new_plane()),
                };
            }
            *slot = self.slot(result);
            kept = if is_variable { results.len() as u8 } else { kept };
        }
        self.release(results, time);
        self.ops.push(Op {
            opcode: instruction.opcode,
            kept,
            immediate: instruction.immediate,
            slots,
        });
    }

    fn end(&mut self, end: Terminator, next: usize) {
        let sources: Vec<PlaneIndex> =
            end.sources.iter().map(|&source| self.slot(source)).collect();
        self.release(&end.sources, self.time);
        let mut onward = end.successors.first().copied();
        match end.kind {
            TerminatorKind::Jump => {}
            TerminatorKind::Branch | TerminatorKind::Compare(_) => {
                let (if_true, if_false) = (end.successors[0], end.successors[1]);
                let negated = if_true == next || (if_false != next && if_false < if_true);
                let (taken, other) =
                    if negated { (if_false, if_true) } else { (if_true, if_false) };
                let opcode = match end.kind {
                    TerminatorKind::Compare(Opcode::Equal) => Opcode::BranchEqual { negated },
                    TerminatorKind::Compare(Opcode::Less) => Opcode::BranchLess { negated },
                    TerminatorKind::Compare(_) => Opcode::BranchLessSigned { negated },
                    _ => Opcode::Branch { negated },
                };
                self.branch(opcode, taken, &sources);
                onward = Some(other);
            }
            TerminatorKind::Site(action) => {
                let results =
                    end.results.iter().map(|&it| self.variable_slots[it as usize]).collect();
                let mut site = ControlSite { action, sources, results, targets: Vec::new() };
                if site.action == SiteAction::Table {
                    site.targets = end.successors.iter().map(|&it| it as u32).collect();
                    onward = None;
                }
                match site.action {
                    SiteAction::Collective(CollectiveOp::Shuffle) => {
                        self.collective(Opcode::Shuffle, &site)
                    }
                    SiteAction::Collective(CollectiveOp::Ballot) if site.results.len() == 1 => {
                        self.collective(Opcode::Ballot, &site)
                    }
                    _ => self.control(Opcode::Site, self.sites.len(), &[]),
                }
                self.sites.push(site);
            }
        }
        if let Some(target) = onward.filter(|&target| target != next) {
            self.branch(Opcode::Jump, target, &[]);
        }
    }

    fn collective(&mut self, opcode: Opcode, site: &ControlSite) {
        let mut slots = [site.results[0]; SLOTS];
        slots[..site.sources.len()].copy_from_slice(&site.sources);
        self.control(opcode, self.sites.len(), &slots);
    }

    fn branch(&mut self, opcode: Opcode, block: usize, sources: &[PlaneIndex]) {
        self.branches.push(self.ops.len());
        self.control(opcode, block, sources);
    }

    fn control(&mut self, opcode: Opcode, immediate: usize, sources: &[PlaneIndex]) {
        let mut slots = [0; SLOTS];
        slots[..sources.len()].copy_from_slice(sources);
        self.ops.push(Op { opcode, kept: 0, immediate: immediate as u32, slots });
    }
}
