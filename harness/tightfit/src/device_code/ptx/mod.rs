//! PTX, read for its declarations and calls alone. It shows no spills, so its frames are lower
//! bounds. The syntax is in <https://docs.nvidia.com/cuda/parallel-thread-execution/>.

mod pressure;
mod tokens;
mod variable;

use std::collections::{HashMap, HashSet};

use tightfit_model::module_code::{Entry, Format, Global, KernelCode, Parameter, Reach, Storage};
use tightfit_model::occupancy::BlockNeeds;
use tightfit_model::{Bytes, ComputeCapability, DeviceRuntime, PtxVersion};

use super::call_tree::{self, CallNode, INDIRECT};
use pressure::RegisterPressure;
use tokens::{Tokens, is_word};
use variable::Type;

/// The size of a machine instruction from 7.0 on. One of PTX is taken to become one of those.
const INSTRUCTION: Bytes = Bytes(16);

/// A thread has 255 registers of 4 bytes.
const IN_REGISTERS: Bytes = Bytes(1020);

struct ModuleReader<'a> {
    tokens: Tokens<'a>,
    target: Option<(ComputeCapability, Reach)>,
    positions: HashMap<&'a [u8], usize>,
    functions: Vec<CallNode>,
    kernels: Vec<(usize, KernelCode)>,
    /// Shared variables declared outside any function. They count in the kernels that name them.
    shared: HashMap<&'a [u8], Bytes>,
    globals: Vec<Global>,
    globals_size: Bytes,
    constants: Bytes,
    code: Bytes,
    is_debug: bool,
    /// Of the function that is being read, if frames are to include the most that could be spilled.
    pressure: Option<RegisterPressure<'a>>,
}

#[derive(Default)]
struct FunctionSummary {
    function: CallNode,
    shared: Bytes,
    code: Bytes,
    /// The largest that it passes on the stack.
    argument: Bytes,
}

pub(super) fn read(text: &[u8]) -> Option<Entry> {
    read_with(text, None)
}

/// The same, with the largest frames that a compiler could make of it. That takes longer.
pub(super) fn read_with_spills(text: &[u8]) -> Option<Entry> {
    read_with(text, Some(RegisterPressure::default()))
}

fn read_with<'a>(text: &'a [u8], pressure: Option<RegisterPressure<'a>>) -> Option<Entry> {
    let mut module = ModuleReader {
        tokens: Tokens(text),
        target: None,
        positions: HashMap::new(),
        functions: vec![CallNode::default()],
        kernels: Vec::new(),
        shared: HashMap::new(),
        globals: Vec::new(),
        globals_size: Bytes::ZERO,
        constants: Bytes::ZERO,
        code: Bytes::ZERO,
        is_debug: false,
        pressure,
    };
    module.tokens.eat(b".version").then_some(())?;
    while let Some(token) = module.tokens.next() {
        let external = token == b".extern";
        match if external { module.tokens.next()? } else { token } {
            b".target" if module.target.is_none() => {
                module.target = Some(target(&mut module.tokens)?)
            }
            b"debug" => module.is_debug = true,
            b".func" => module.function(false)?,
            b".entry" => module.function(true)?,
            b".global" | b".const" | b".shared" if external => module.tokens.skip_past(b";")?,
            b".global" => module.globals(false)?,
            b".const" => module.globals(true)?,
            b".alias" => module.alias()?,
            b".shared" => module.shared()?,
            b".section" => module.tokens.skip_past(b"}")?,
            _ => {}
        }
    }
    module.finish(PtxVersion::of_text(text))
}

pub(super) fn architecture(text: &[u8]) -> Option<ComputeCapability> {
    let mut tokens = Tokens(text);
    tokens.eat(b".version").then_some(())?;
    tokens.skip_past(b".target")?;
    Some(target(&mut tokens)?.0)
}

/// The architecture, in a list such as `sm_90a, debug`.
fn target(tokens: &mut Tokens) -> Option<(ComputeCapability, Reach)> {
    let name = tokens
        .find_map(|token| token.strip_prefix(b"sm_").or_else(|| token.strip_prefix(b"compute_")))?;
    let (digits, reach) = match name {
        [digits @ .., b'a'] => (digits, Reach::Exact),
        [digits @ .., b'f'] => (digits, Reach::Family),
        digits => (digits, Reach::Portable),
    };
    Some((super::architecture(str::from_utf8(digits).ok()?.parse().ok()?), reach))
}

impl<'a> ModuleReader<'a> {
    fn globals(&mut self, is_constant: bool) -> Option<()> {
        let kind = Type::parse(&mut self.tokens)?;
        for variable in kind.variables(&mut self.tokens)? {
            kind.place(&variable, &mut self.globals_size);
            if is_constant {
                kind.place(&variable, &mut self.constants);
            }
            variable.refers_to.iter().for_each(|name| self.take_address(name));
            let name = String::from_utf8_lossy(variable.name).into_owned();
            let storage = match is_constant {
                true => Storage::Constant,
                false if kind.is_managed => Storage::Managed,
                false => Storage::Global,
            };
            let (size, initial) = (variable.size, variable.initial);
            self.globals.push(Global { name, size, storage, initial });
        }
        Some(())
    }

    /// `.alias name, function;`
    fn alias(&mut self) -> Option<()> {
        let name = *self.positions.get(self.tokens.next()?)?;
        self.tokens.eat(b",");
        self.functions[name].callees.extend(self.positions.get(self.tokens.next()?));
        Some(())
    }

    /// What is passed by value to a call goes on the stack, unless it fits in registers.
    fn argument(&mut self, largest: &mut Bytes) -> Option<()> {
        let mut size = Bytes::ZERO;
        self.reserve(&mut size)?;
        if size > IN_REGISTERS {
            *largest = size.max(*largest);
        }
        Some(())
    }

    fn shared(&mut self) -> Option<()> {
        let variables = Type::parse(&mut self.tokens)?.variables(&mut self.tokens)?;
        self.shared.extend(variables.into_iter().map(|variable| (variable.name, variable.size)));
        Some(())
    }

    fn take_address(&mut self, name: &[u8]) {
        self.functions[INDIRECT].callees.extend(self.positions.get(name));
    }

    /// A declaration or a definition. PTX declares every function before its first use.
    fn function(&mut self, is_kernel: bool) -> Option<()> {
        // Attributes and results come before the name.
        while self.tokens.eat(b".attribute") || self.tokens.peek()? == b"(" {
            self.tokens.skip_past(b")")?;
            while self.tokens.eat(b")") {}
        }
        let name = self.tokens.next().filter(|name| is_word(name[0]))?;
        let position = *self.positions.entry(name).or_insert_with(|| {
            let mut declared = CallNode { is_kernel, ..CallNode::default() };
            declared.own.runtime = call_tree::runtime_of(name);
            self.functions.push(declared);
            self.functions.len() - 1
        });
        let parameters = if is_kernel { self.parameters()? } else { Vec::new() };
        let mut block = BlockNeeds::default();
        loop {
            match self.tokens.next()? {
                b".maxntid" | b".reqntid" => block.launch_bound = Some(self.threads()?),
                b".pragma" => self.tokens.skip_past(b";")?,
                b";" => return Some(()),
                b"{" => break,
                _ => {}
            }
        }
        let body = self.body()?;
        self.functions[position] = CallNode { is_kernel, ..body.function };
        self.code += body.code;
        if is_kernel {
            let name = String::from_utf8_lossy(name).into_owned();
            let (static_shared_memory, code) = (body.shared, body.code);
            let kernel = KernelCode {
                name,
                parameters,
                static_shared_memory,
                code,
                block,
                ..Default::default()
            };
            self.kernels.push((position, kernel));
        }
        Some(())
    }

    /// The product of a block's sides, as in `128, 1, 1`.
    fn threads(&mut self) -> Option<u32> {
        let mut threads = self.tokens.number()?;
        while self.tokens.eat(b",") {
            threads = threads.saturating_mul(self.tokens.number()?);
        }
        Some(threads.try_into().unwrap_or(u32::MAX))
    }

    fn parameters(&mut self) -> Option<Vec<Parameter>> {
        let (mut parameters, mut used) = (Vec::new(), Bytes::ZERO);
        if !self.tokens.eat(b"(") {
            return Some(parameters);
        }
        while !self.tokens.eat(b")") {
            let kind = Type::parse(&mut self.tokens)?;
            let variable = kind.variable(&mut self.tokens)?;
            let offset = kind.place(&variable, &mut used).0.try_into().ok()?;
            parameters.push(Parameter { offset, size: variable.size.0.try_into().ok()? });
            self.tokens.eat(b",");
        }
        Some(parameters)
    }

    /// Statements, up to the brace that closes the function.
    fn body(&mut self) -> Option<FunctionSummary> {
        let (mut body, mut depth, mut named) =
            (FunctionSummary::default(), 1_usize, HashSet::new());
        while depth > 0 {
            match self.tokens.next()? {
                b"{" => depth += 1,
                b"}" => depth -= 1,
                b";" => {}
                b"@" => {
                    self.tokens.eat(b"!");
                    self.tokens.next();
                }
                b".loc" | b".file" => self.tokens.skip_line(),
                space @ (b".global" | b".const") => self.globals(space == b".const")?,
                b".param" => self.argument(&mut body.argument)?,
                b".local" => self.reserve(&mut body.function.own.frame)?,
                b".shared" => self.reserve(&mut body.shared)?,
                directive @ [b'.', ..] => {
                    if let (b".reg", Some(pressure)) = (directive, &mut self.pressure) {
                        pressure.declare(self.tokens.clone());
                    }
                    self.tokens.skip_past(b";")?;
                }
                _label if self.tokens.eat(b":") => {}
                opcode => {
                    body.code += INSTRUCTION;
                    match opcode {
                        b"call" => body.function.callees.push(self.callee()?),
                        _ => self.operands(opcode == b"mov", &mut named, &mut body.function)?,
                    }
                }
            }
        }
        body.function.own.frame += body.argument;
        if let Some(pressure) = &mut self.pressure {
            body.function.own.frame += std::mem::take(pressure).most_spilled();
        }
        body.shared += named.into_iter().map(|name| self.shared[name]).sum();
        Some(body)
    }

    fn reserve(&mut self, used: &mut Bytes) -> Option<()> {
        let kind = Type::parse(&mut self.tokens)?;
        for variable in kind.variables(&mut self.tokens)? {
            kind.place(&variable, used);
        }
        Some(())
    }

    fn callee(&mut self) -> Option<usize> {
        self.tokens.eat(b".uni");
        if self.tokens.eat(b"(") {
            self.tokens.skip_past(b")")?;
        }
        let name = self.tokens.find(|token| is_word(token[0]))?;
        self.tokens.skip_past(b";")?;
        Some(self.positions.get(name).copied().unwrap_or(INDIRECT))
    }

    /// Notes the functions, kernels and shared variables that an instruction names.
    fn operands(
        &mut self,
        takes_addresses: bool,
        named: &mut HashSet<&'a [u8]>,
        function: &mut CallNode,
    ) -> Option<()> {
        loop {
            let token = self.tokens.next()?;
            if let Some(pressure) = self.pressure.as_mut().filter(|_| is_word(token[0])) {
                pressure.mention(token);
            }
            match token {
                b";" => return Some(()),
                [b'%' | b'.' | b',' | b'0'..=b'9', ..] => {}
                name if self.shared.contains_key(name) => drop(named.insert(name)),
                name if takes_addresses => match self.positions.get(name) {
                    Some(&kernel) if self.functions[kernel].is_kernel => {
                        function.callees.push(kernel)
                    }
                    _ => self.take_address(name),
                },
                _ => {}
            }
        }
    }

    fn finish(self, ptx_version: Option<PtxVersion>) -> Option<Entry> {
        let Self {
            target,
            functions,
            kernels,
            globals,
            globals_size,
            constants,
            code,
            is_debug,
            ..
        } = self;
        let (architecture, reach) = target?;
        let needs = call_tree::needs(&functions);
        let runtime = kernels.iter().map(|&(position, _)| needs[position].runtime).max();
        let launched = call_tree::launched(&functions, |kernel| needs[kernel].frame);
        let complete = |(position, kernel): (usize, KernelCode)| KernelCode {
            frame: needs[position].frame,
            runtime: needs[position].runtime,
            launched_frame: launched[position],
            ..kernel
        };
        let mut kernels: Vec<_> = kernels.into_iter().map(complete).collect();
        kernels.sort_by(|a, b| a.name.cmp(&b.name));
        let (format, runtime) = (Format::Ptx, runtime.unwrap_or(DeviceRuntime::None));
        Some(Entry {
            format,
            architecture,
            reach,
            ptx_version,
            globals,
            globals_size,
            constants,
            code,
            runtime,
            is_debug,
            is_compiled: false,
            kernels,
        })
    }
}
