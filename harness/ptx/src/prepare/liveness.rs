//! Finds the blocks during which each variable needs its plane.

use crate::ir::{IrFunction, Value};

/// For each variable, the first and the last block in which it is set, read or live.
pub fn spans(function: &IrFunction) -> Vec<Option<(usize, usize)>> {
    let count = function.blocks.len();
    let mut predecessors = vec![Vec::new(); count];
    // Each is (variable, is a read, block), so sorting puts a variable's writes before its reads.
    let mut mentions: Vec<(u32, bool, usize)> =
        function.parameters.iter().map(|&it| (it, false, 0)).collect();
    let mut last_reader = vec![usize::MAX; function.variables as usize];
    for (index, block) in function.blocks.iter().enumerate() {
        for &successor in &block.end.successors {
            predecessors[successor].push(index);
        }
        mentions.extend(block.writes().map(|variable| (variable, false, index)));
        for value in block.reads() {
            if let Value::Variable(variable) = value
                && last_reader[variable as usize] != index
            {
                last_reader[variable as usize] = index;
                mentions.push((variable, true, index));
            }
        }
    }
    mentions.sort_unstable();
    let mut spans = vec![None; function.variables as usize];
    // For each block, the last variable found to be set in it, and the last found to be live on
    // entry.
    let (mut sets, mut needs) = (vec![u32::MAX; count], vec![u32::MAX; count]);
    let mut waiting = Vec::new();
    for (variable, is_read, block) in mentions {
        let (first, last) = spans[variable as usize].get_or_insert((block, block));
        (*first, *last) = (block.min(*first), block.max(*last));
        if is_read {
            waiting.push(block);
        } else {
            sets[block] = variable;
        }
        while let Some(block) = waiting.pop() {
            if std::mem::replace(&mut needs[block], variable) == variable {
                continue;
            }
            for &predecessor in &predecessors[block] {
                (*first, *last) = (predecessor.min(*first), predecessor.max(*last));
                if sets[predecessor] != variable {
                    waiting.push(predecessor);
                }
            }
        }
    }
    spans
}
