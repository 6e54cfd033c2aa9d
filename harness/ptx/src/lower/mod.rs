//! Turns a function's text into the basic blocks of [`crate::ir`].
//!
//! Each instruction's handler consumes the modifiers and operands that it understands. If any are
//! left over, the instruction is replaced by one that fails the thread which reaches it.
//!
//! The upper bits of a value narrower than 32 bits are unspecified.

mod asynchronous;
mod atomic;
mod bits;
mod body;
mod builder;
mod compare;
mod control;
mod convert;
mod float;
mod inline;
mod integer;
mod memory;
mod names;
mod operands;
mod special;
mod video;
mod warp;

use crate::code::SiteAction;
use crate::hash::Map;
use crate::ir::{self, Value};
use crate::parse::{Statement, Tokens, Type};
use crate::{KernelFault, LinkedProgram, program};
use builder::IrBuilder;
pub use inline::Leaf;
use names::{NameBinding, NameScopes};

/// Why an instruction cannot run.
#[derive(Clone, Copy)]
enum LowerError {
    Unknown,
    Malformed,
}

type LowerResult<T = ()> = Result<T, LowerError>;

struct Lowering<'t> {
    program: &'t LinkedProgram,
    index: usize,
    function: &'t program::LinkedFunction,
    build: IrBuilder,
    names: NameScopes<'t>,
    statement: Statement<'t>,
    /// A bit for each operand of the statement that has been used.
    used_operands: u64,
    /// The statement's `@p`. Its results are kept only in lanes where this is true.
    guard: Option<Value>,
    /// The variable that holds the carry flag.
    carry: u32,
    /// The function's return values.
    results: Vec<NameBinding>,
    /// The labels in each `.branchtargets`.
    tables: Map<&'t str, Vec<&'t str>>,
    /// Parameters are kept in registers, unless the address of one is taken.
    parameters_in_memory: bool,
    takes_parameter_address: bool,
    inlines: bool,
    /// How many more words of variables or code may be generated from sizes in the text. This keeps
    /// a short text from using unbounded memory.
    allowance: usize,
}

pub fn lower(
    program: &LinkedProgram,
    index: usize,
    inlines: bool,
) -> Result<ir::IrFunction, KernelFault> {
    let mut lowering = Lowering::new(program, index, inlines);
    lowering.body()?;
    if lowering.takes_parameter_address {
        lowering =
            Lowering { parameters_in_memory: true, ..Lowering::new(program, index, inlines) };
        lowering.body()?;
    }
    Ok(lowering.build.function)
}

impl<'t> Lowering<'t> {
    fn new(program: &'t LinkedProgram, index: usize, inlines: bool) -> Self {
        let (function, mut build) = (&program.functions[index], IrBuilder::new());
        Self {
            program,
            index,
            function,
            carry: build.new_variables(1),
            build,
            names: NameScopes::new(),
            statement: Statement::default(),
            used_operands: 0,
            guard: None,
            results: Vec::new(),
            tables: Map::default(),
            parameters_in_memory: false,
            takes_parameter_address: false,
            inlines,
            allowance: (1 << 18) + program.text_of(function).len(),
        }
    }

    /// Lowers the instruction that starts with `word`, which is at `start` in the text.
    fn instruction(
        &mut self,
        word: &'t str,
        start: usize,
        tokens: &mut Tokens<'t>,
    ) -> Result<(), KernelFault> {
        let (mut word, mut guard) = (word, None);
        if word == "@" {
            let negated = tokens.eat("!");
            let Some(register) = self.register(tokens.peek()) else {
                return Err(tokens.unexpected("a predicate"));
            };
            tokens.next();
            let predicate = self.build.read(register.first);
            guard = Some(if negated { self.build.not(predicate) } else { predicate });
            word = tokens.name()?;
        }
        let is_read = self.statement.read(word, tokens).is_some();
        let mut after = None;
        if let Some(guard) = guard.take_if(|_| has_effect(self.statement.name)) {
            after = Some(self.build.skip_unless(guard));
        }
        (self.guard, self.used_operands) = (guard, 0);
        let outcome = if is_read { self.whole_statement() } else { Err(LowerError::Unknown) };
        self.guard = None;
        tokens.skip_past(";")?;
        if let Err(refusal) = outcome {
            if let Some(guard) = guard {
                after = Some(self.build.skip_unless(guard));
            }
            let text = tokens.text_since(start).split(';').next().unwrap_or_default();
            let text = format!("{:.200}", text.split_whitespace().collect::<Vec<_>>().join(" "));
            let fault = match refusal {
                LowerError::Unknown => KernelFault::Lacking(text),
                LowerError::Malformed => {
                    KernelFault::BadPtx(format!("`{text}` has a wrong operand"))
                }
            };
            self.build.leave(SiteAction::Fail(fault), Vec::new());
        }
        if let Some(after) = after {
            self.build.fall_into(after);
        }
        Ok(())
    }

    fn whole_statement(&mut self) -> LowerResult {
        self.dispatch()?;
        let all_used = self.used_operands.count_ones() as usize == self.statement.operands.len();
        if all_used && self.statement.modifiers.is_empty() {
            Ok(())
        } else {
            Err(LowerError::Unknown)
        }
    }

    fn dispatch(&mut self) -> LowerResult {
        let is_float = self.statement.types.first().is_some_and(|ty| ty.format().is_some());
        match self.statement.name {
            "add" | "sub" | "mul" | "mad" | "fma" | "div" | "min" | "max" | "neg" | "abs"
            | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh"
                if is_float =>
            {
                self.float_arithmetic()
            }
            "mov" => self.mov(),
            "add" | "sub" | "addc" | "subc" => self.add(),
            "mul" | "mad" | "madc" => self.multiply(),
            "mul24" | "mad24" => self.multiply_24(),
            "div" | "rem" => self.divide(),
            "min" | "max" => self.extreme(),
            "neg" | "abs" => self.negate(),
            "sad" => self.absolute_difference(),
            "and" | "or" | "xor" | "not" => self.logic(),
            "cnot" => self.logical_not(),
            "lop3" => self.truth_table(),
            "shl" | "shr" => self.shift(),
            "shf" => self.funnel_shift(),
            "popc" | "clz" | "bfind" | "brev" => self.count_bits(),
            "bfe" => self.extract_field(),
            "bfi" => self.insert_field(),
            "bmsk" | "szext" => self.field_mask(),
            "fns" => self.find_nth_set(),
            "prmt" => self.permute(),
            "setp" | "set" => self.compare(),
            "selp" | "slct" => self.select(),
            "testp" => self.test_property(),
            "copysign" => self.copy_sign(),
            "cvt" => self.convert(),
            "ld" | "ldu" => self.load(),
            "st" => self.store(),
            "cvta" => self.convert_address(),
            "isspacep" => self.is_in_space(),
            "alloca" | "stacksave" | "stackrestore" => self.stack(),
            "atom" | "red" => self.atomic(),
            "membar" | "fence" => self.fence(),
            "cp" => self.copy_asynchronously(),
            "mbarrier" => self.memory_barrier(),
            "bra" => self.branch(),
            "brx" => self.branch_by_table(),
            "call" => self.call(),
            "ret" | "exit" | "trap" | "brkpt" => self.end(),
            "nanosleep" => self.sleep(),
            "bar" | "barrier" => self.barrier(),
            "shfl" => self.shuffle(),
            "vote" => self.vote(),
            "match" => self.match_lanes(),
            "redux" => self.reduce(),
            "elect" => self.elect(),
            "activemask" => self.active_mask(),
            "dp4a" | "dp2a" => self.dot_product(),
            "createpolicy" | "prefetch" | "prefetchu" | "applypriority" | "discard" | "pmevent"
            | "griddepcontrol" | "setmaxnreg" => self.hint(),
            name if name.starts_with('v') => self.video(),
            _ => Err(LowerError::Unknown),
        }
    }

    /// Consumes a modifier, and returns whether the statement had it.
    fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    fn take_any(&mut self, choices: &[&str]) -> Option<&'t str> {
        let at = self.statement.modifiers.iter().position(|it| choices.contains(it))?;
        Some(self.statement.modifiers.remove(at))
    }

    fn need_any(&mut self, choices: &[&str]) -> LowerResult<&'t str> {
        self.take_any(choices).ok_or(LowerError::Unknown)
    }

    fn any_type(&self, index: usize) -> LowerResult<Type> {
        self.statement.types.get(index).copied().ok_or(LowerError::Unknown)
    }

    /// A type that fits in a [`ir::Pair`].
    fn ty(&self, index: usize) -> LowerResult<Type> {
        self.any_type(index).and_then(|ty| require(ty.bits <= 64).map(|()| ty))
    }

    /// The statement's only type, which must be an unpacked integer.
    fn integer_type(&self) -> LowerResult<Type> {
        let ty = self.ty(0)?;
        require(self.statement.types.len() == 1 && ty.format().is_none() && !ty.packed)?;
        Ok(ty)
    }

    fn spend(&mut self, words: usize) -> LowerResult {
        self.allowance = self.allowance.checked_sub(words).ok_or(LowerError::Malformed)?;
        Ok(())
    }
}

fn require(is_known: bool) -> LowerResult {
    if is_known { Ok(()) } else { Err(LowerError::Unknown) }
}

/// A guard has to branch around these instructions. Any other can run in all lanes, with the guard
/// selecting between the new and the old values.
fn has_effect(name: &str) -> bool {
    matches!(
        name,
        "bra"
            | "brx"
            | "call"
            | "ret"
            | "exit"
            | "trap"
            | "brkpt"
            | "nanosleep"
            | "ld"
            | "ldu"
            | "st"
            | "atom"
            | "red"
            | "cp"
            | "membar"
            | "fence"
            | "bar"
            | "barrier"
            | "mbarrier"
            | "alloca"
            | "stackrestore"
            | "shfl"
            | "vote"
            | "match"
            | "redux"
            | "elect"
            | "activemask"
    )
}
