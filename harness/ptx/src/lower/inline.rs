//! Inlines small functions, for which a call would cost more than the work.

use super::{Lowering, lower};
use crate::code::{Opcode, SiteAction};
use crate::ir::{IrFunction, TerminatorKind, Value, ZERO};
use crate::{LinkedProgram, prepare};

const LONGEST_TEXT: usize = 16 << 10;
const MOST_INSTRUCTIONS: usize = 64;

/// A function of one short basic block, which uses nothing but its arguments.
pub struct Leaf(IrFunction);

impl Leaf {
    /// The function is lowered without inlining, so a chain of calls cannot make this recurse.
    pub fn of(program: &LinkedProgram, index: usize) -> Option<Self> {
        if program.functions[index].header.body.as_ref()?.len() > LONGEST_TEXT {
            return None;
        }
        let mut function = lower(program, index, false).ok()?;
        prepare::simplify(&mut function, program);
        let [block] = &function.blocks[..] else { return None };
        let uses_frame =
            |opcode| matches!(opcode, Opcode::Special(_) | Opcode::Allocate | Opcode::RestoreStack);
        let is_leaf = block.end.kind == TerminatorKind::Site(SiteAction::Return)
            && block.instructions.len() <= MOST_INSTRUCTIONS
            && !block.instructions.iter().any(|it| uses_frame(it.opcode))
            && function.lane_functions.is_empty()
            && function.needs.shared.is_empty();
        is_leaf.then_some(Self(function))
    }
}

impl Lowering<'_> {
    /// Inlines the action if it is a call to a leaf, and returns the results.
    pub fn inline(
        &mut self,
        action: &SiteAction,
        arguments: &[Value],
        results: usize,
    ) -> Option<Vec<Value>> {
        let (&SiteAction::Call(callee), true) = (action, self.inlines) else { return None };
        let Leaf(leaf) = self.program.leaf(callee)?;
        let block = &leaf.blocks[0];
        if arguments.len() != leaf.parameters.len() || results != block.end.sources.len() {
            return None;
        }
        self.spend((leaf.temporaries / 8) as usize).ok()?;
        let mut temporaries = vec![ZERO; leaf.temporaries as usize];
        let translate = |this: &mut Self, temporaries: &[Value], value| match value {
            Value::Temporary(index) => temporaries[index as usize],
            Value::Variable(variable) => {
                leaf.parameters.binary_search(&variable).map_or(ZERO, |at| arguments[at])
            }
            Value::Constant(_) => {
                leaf.constants.get(value).map_or(ZERO, |it| this.build.constant(it))
            }
            Value::Word(_) => value,
        };
        for instruction in &block.instructions {
            let mut copy = *instruction;
            for source in copy.sources_mut() {
                *source = translate(self, &temporaries, *source);
            }
            let new =
                self.build.emit(copy.opcode, copy.immediate, copy.sources(), copy.results().len());
            for (old, new) in copy.results().iter().zip(new) {
                if let Value::Temporary(index) = *old {
                    temporaries[index as usize] = new;
                }
            }
        }
        Some(block.end.sources.iter().map(|&value| translate(self, &temporaries, value)).collect())
    }
}
