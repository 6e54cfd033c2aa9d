//! Branches, calls and returns.

use super::memory::word_count;
use super::names::NameBinding;
use super::{LowerError, LowerResult, Lowering};
use crate::KernelFault;
use crate::code::{HostService, Opcode, SiteAction};
use crate::ir::{Terminator, TerminatorKind};
use crate::parse::{Operand, Type};
use crate::program::LinkedSymbol;

impl<'t> Lowering<'t> {
    fn name_operand(&mut self, index: usize) -> LowerResult<&'t str> {
        match self.operand(index)? {
            Operand::Name(name) => Ok(name),
            _ => Err(LowerError::Malformed),
        }
    }

    /// A block that will jump to the label, which may be defined later.
    fn block_for(&mut self, label: &'t str) -> usize {
        let block = self.build.new_block();
        self.names.jump_later(block, label);
        block
    }

    pub fn branch(&mut self) -> LowerResult {
        self.take("uni");
        let label = self.name_operand(0)?;
        let (target, unreached) = (self.block_for(label), self.build.new_block());
        self.build.end(Terminator::jump(target), unreached);
        Ok(())
    }

    pub fn branch_by_table(&mut self) -> LowerResult {
        self.need_any(&["idx"])?;
        self.take("uni");
        let (index, table) = (self.word(0, Type::U32)?, self.name_operand(1)?);
        self.spend(self.tables.get(table).ok_or(LowerError::Malformed)?.len())?;
        let successors =
            self.tables[table].clone().into_iter().map(|it| self.block_for(it)).collect();
        let (kind, unreached) = (TerminatorKind::Site(SiteAction::Table), self.build.new_block());
        self.build.end(
            Terminator { kind, sources: vec![index], results: Vec::new(), successors },
            unreached,
        );
        Ok(())
    }

    pub fn end(&mut self) -> LowerResult {
        self.take("uni");
        match self.statement.name {
            "ret" => self.leave_function()?,
            "exit" => self.build.leave(SiteAction::Exit, Vec::new()),
            _ => self.build.leave(SiteAction::Fail(KernelFault::Trap), Vec::new()),
        }
        Ok(())
    }

    pub fn leave_function(&mut self) -> LowerResult {
        let mut words = Vec::new();
        for result in self.results.clone() {
            words.extend(self.words_of(result)?);
        }
        let action =
            if self.function.header.is_kernel { SiteAction::Exit } else { SiteAction::Return };
        self.build.leave(action, words);
        Ok(())
    }

    pub fn sleep(&mut self) -> LowerResult {
        self.operand(0)?;
        self.build.effect(Opcode::Sleep);
        Ok(())
    }

    /// If operand `index` is a list, returns its elements and moves `index` past it.
    fn call_list(&mut self, index: &mut usize) -> LowerResult<Vec<Operand<'t>>> {
        let Some(&Operand::List(start, end)) = self.statement.operands.get(*index) else {
            return Ok(Vec::new());
        };
        self.operand(*index)?;
        *index += 1;
        Ok(self.statement.elements[start..end].to_vec())
    }

    fn argument_binding(&mut self, operand: Operand) -> LowerResult<NameBinding> {
        match operand {
            Operand::Name(name) => self.binding(name).ok_or(LowerError::Malformed),
            _ => Err(LowerError::Unknown),
        }
    }

    pub fn call(&mut self) -> LowerResult {
        self.take("uni");
        let mut index = 0;
        let results = self.call_list(&mut index)?;
        let callee = self.name_operand(index)?;
        let at = index;
        index += 1;
        let mut sources = Vec::new();
        for argument in self.call_list(&mut index)? {
            let binding = self.argument_binding(argument)?;
            sources.extend(self.words_of(binding)?);
        }
        let action = if self.register(callee).is_some() {
            // This operand is the prototype, or the list of possible callees.
            self.operand(index)?;
            sources.extend(self.pair(at, Type::U64)?);
            SiteAction::CallPointer
        } else {
            self.direct_call(callee)?
        };
        let (mut bindings, mut count) = (Vec::new(), 0);
        for result in results {
            let binding = self.argument_binding(result)?;
            bindings.push((binding, count));
            count += word_count(binding)? as usize;
        }
        self.spend(count)?;
        let words = match self.inline(&action, &sources, count) {
            Some(words) => words,
            None => self.build.site(action, sources, count),
        };
        for (binding, start) in bindings {
            self.set_words(binding, &words[start..])?;
        }
        Ok(())
    }

    fn direct_call(&self, name: &str) -> LowerResult<SiteAction> {
        let Some(LinkedSymbol::Function(index)) = self.program.symbol(self.function.module, name)
        else {
            return Err(LowerError::Malformed);
        };
        let header = &self.program.functions[index].header;
        Ok(match name {
            _ if header.is_kernel => return Err(LowerError::Malformed),
            _ if header.body.is_some() => SiteAction::Call(index),
            "vprintf" => SiteAction::Service(HostService::Print),
            "__assertfail" => SiteAction::Service(HostService::Assert),
            "malloc" => SiteAction::Service(HostService::Malloc),
            "free" => SiteAction::Service(HostService::Free),
            _ => SiteAction::Fail(KernelFault::Lacking(format!("call {name}"))),
        })
    }
}
