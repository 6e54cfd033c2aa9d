//! Reads sizes and calls from PTX. PTX does not show spilled registers, so its frames are lower
//! bounds. The syntax is in <https://docs.nvidia.com/cuda/parallel-thread-execution/>.
//!
//! Tokens and declarations come from the engine's parser. Unlike the engine, this reader skips any
//! directive or instruction that it does not know, because a dry run never executes them.

mod pressure;
mod variable;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use tightfit_model::module_code::{Entry, Format, Global, KernelCode, Parameter, Reach, Storage};
use tightfit_model::occupancy::BlockNeeds;
use tightfit_model::{Bytes, ComputeCapability, PtxVersion};
use tightfit_ptx::parse::{self, Number, Tokens};

use super::call_tree::{self, CallNeeds, CallNode, INDIRECT};
use pressure::RegisterPressure;
use variable::{DeclaredVariable, place};

/// The size of a machine instruction since compute capability 7.0. Each PTX instruction is assumed
/// to become one.
const INSTRUCTION: Bytes = Bytes(16);

/// A thread has 255 registers of 4 bytes.
const IN_REGISTERS: Bytes = Bytes(1020);

struct ModuleReader<'a> {
    tokens: Tokens<'a>,
    /// Each function's index in `functions`.
    positions: HashMap<&'a str, usize>,
    functions: Vec<CallNode>,
    kernels: Vec<(usize, KernelCode)>,
    /// Shared variables declared outside any function. They count in the kernels that name them.
    shared: HashMap<String, Bytes>,
    /// The result so far, without its kernels.
    entry: Entry,
    /// Tracks the function that is being read, if frames are to include a bound on spills.
    pressure: Option<RegisterPressure<'a>>,
}

#[derive(Default)]
struct FunctionSummary {
    function: CallNode,
    shared: Bytes,
    code: Bytes,
    /// The largest argument that it passes on the stack.
    argument: Bytes,
}

pub(super) fn read(image: &[u8]) -> Option<Entry> {
    ModuleReader::new(&text_of(image), None)?.read()
}

/// Like [`read`], but slower: each frame includes the most that a compiler could spill.
pub(super) fn read_with_spills(image: &[u8]) -> Option<Entry> {
    ModuleReader::new(&text_of(image), Some(RegisterPressure::default()))?.read()
}

pub(super) fn architecture(image: &[u8]) -> Option<ComputeCapability> {
    Some(target(&text_of(image))?.0)
}

/// PTX ends at its first NUL. Fatbins pad it with more.
pub(super) fn text_of(image: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(&image[..memchr::memchr(0, image).unwrap_or(image.len())])
}

/// The architecture in the first `.target`, which is a list such as `sm_90a, debug`.
fn target(text: &str) -> Option<(ComputeCapability, Reach)> {
    let mut tokens = Tokens::new(text, 0);
    tokens.expect(".version").ok()?;
    tokens.skip_past(".target").ok()?;
    let name = loop {
        match tokens.name().ok()?.split_once('_') {
            Some(("sm" | "compute", name)) => break name,
            _ => tokens.expect(",").ok()?,
        }
    };
    let (digits, reach) = match (name.strip_suffix('a'), name.strip_suffix('f')) {
        (Some(digits), _) => (digits, Reach::Exact),
        (_, Some(digits)) => (digits, Reach::Family),
        _ => (name, Reach::Portable),
    };
    Some((super::architecture(digits.parse().ok()?), reach))
}

/// Without any modifiers or selector: `mov` for `mov.u32`, and `%v1` for `%v1.x`.
fn stem(word: &str) -> &str {
    &word[..word.bytes().position(|byte| byte == b'.').unwrap_or(word.len())]
}

impl<'a> ModuleReader<'a> {
    fn new(text: &'a str, pressure: Option<RegisterPressure<'a>>) -> Option<Self> {
        let ptx_version = PtxVersion::of_text(text.as_bytes());
        Some(Self {
            tokens: Tokens::new(text, 0),
            positions: HashMap::new(),
            functions: vec![CallNode::default()],
            kernels: Vec::new(),
            shared: HashMap::new(),
            entry: Entry { ptx_version, ..super::empty_entry(Format::Ptx, target(text)?) },
            pressure,
        })
    }

    fn read(mut self) -> Option<Entry> {
        loop {
            let is_extern = self.tokens.eat(".extern");
            match self.tokens.next() {
                "" => return Some(self.finish()),
                "debug" => self.entry.is_debug = true,
                ".func" => self.function(false)?,
                ".entry" => self.function(true)?,
                ".global" | ".const" | ".shared" if is_extern => self.skip_past(";")?,
                space @ (".global" | ".const") => self.globals(space == ".const")?,
                ".alias" => self.alias()?,
                ".shared" => {
                    let variables = variable::read(&mut self.tokens)?;
                    self.shared.extend(variables.into_iter().map(|it| (it.name, it.size)));
                }
                ".section" => self.skip_past("}")?,
                _ => {}
            }
        }
    }

    fn skip_past(&mut self, token: &str) -> Option<()> {
        self.tokens.skip_past(token).ok()
    }

    fn globals(&mut self, is_constant: bool) -> Option<()> {
        for variable in variable::read(&mut self.tokens)? {
            let DeclaredVariable { name, attributes, size, refers_to, initial } = variable;
            place(size, attributes, &mut self.entry.globals_size);
            if is_constant {
                place(size, attributes, &mut self.entry.constants);
            }
            for name in refers_to {
                self.take_address(name);
            }
            let storage = match is_constant {
                true => Storage::Constant,
                false if attributes.managed => Storage::Managed,
                false => Storage::Global,
            };
            self.entry.globals.push(Global { name, size, storage, initial });
        }
        Some(())
    }

    /// `.alias name, function;`
    fn alias(&mut self) -> Option<()> {
        let alias = *self.positions.get(self.tokens.next())?;
        self.tokens.eat(",");
        let function = self.positions.get(self.tokens.next());
        self.functions[alias].callees.extend(function);
        Some(())
    }

    /// If `name` is a function, any indirect call may now reach it.
    fn take_address(&mut self, name: &str) {
        self.functions[INDIRECT].callees.extend(self.positions.get(name));
    }

    /// A declaration or a definition. PTX declares every function before its first use.
    fn function(&mut self, is_kernel: bool) -> Option<()> {
        // Attributes and results come before the name.
        while self.tokens.eat(".attribute") || self.tokens.peek() == "(" {
            parse::skip_parentheses(&mut self.tokens).ok()?;
        }
        let name = self.tokens.name().ok()?;
        let position = *self.positions.entry(name).or_insert(self.functions.len());
        if position == self.functions.len() {
            let mut declared = CallNode { is_kernel, ..CallNode::default() };
            declared.own.runtime = call_tree::runtime_of(name.as_bytes());
            self.functions.push(declared);
        }
        let parameters = if is_kernel { self.parameters()? } else { Vec::new() };
        let mut block = BlockNeeds::default();
        loop {
            match self.tokens.next() {
                "" => return None,
                ".maxntid" | ".reqntid" => block.launch_bound = Some(self.threads()?),
                ".pragma" => self.skip_past(";")?,
                ";" => return Some(()),
                "{" => break,
                _ => {}
            }
        }
        let FunctionSummary { function, shared: static_shared_memory, code, .. } = self.body()?;
        self.functions[position] = CallNode { is_kernel, ..function };
        self.entry.code += code;
        if is_kernel {
            let name = name.to_owned();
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
        let mut threads = Number::read_integer(&mut self.tokens)?;
        while self.tokens.eat(",") {
            threads = threads.saturating_mul(Number::read_integer(&mut self.tokens)?);
        }
        Some(threads.try_into().unwrap_or(u32::MAX))
    }

    fn parameters(&mut self) -> Option<Vec<Parameter>> {
        let (mut parameters, mut used) = (Vec::new(), Bytes::ZERO);
        for declared in parse::parameters(&mut self.tokens).ok()? {
            let offset = place(Bytes(declared.size()), declared.attributes, &mut used);
            let (offset, size) = (offset.0.try_into().ok()?, declared.size().try_into().ok()?);
            parameters.push(Parameter { offset, size });
        }
        Some(parameters)
    }

    /// Reads statements, up to the brace that closes the function.
    fn body(&mut self) -> Option<FunctionSummary> {
        let (mut body, mut depth) = (FunctionSummary::default(), 1_usize);
        let mut shared_names = HashSet::new();
        while depth > 0 {
            if let ".loc" | ".file" = self.tokens.peek() {
                self.tokens.skip_line();
                continue;
            }
            match self.tokens.next() {
                "" => return None,
                "{" => depth += 1,
                "}" => depth -= 1,
                ";" => {}
                "@" => {
                    self.tokens.eat("!");
                    self.tokens.next();
                }
                space @ (".global" | ".const") => self.globals(space == ".const")?,
                ".local" => self.reserve(&mut body.function.own.frame)?,
                ".shared" => self.reserve(&mut body.shared)?,
                ".param" => {
                    // An argument goes on the stack only if it does not fit in registers.
                    let mut size = Bytes::ZERO;
                    self.reserve(&mut size)?;
                    if size > IN_REGISTERS {
                        body.argument = size.max(body.argument);
                    }
                }
                directive if directive.starts_with('.') => {
                    if let (".reg", Some(pressure)) = (directive, &mut self.pressure) {
                        pressure.declare(self.tokens);
                    }
                    self.skip_past(";")?;
                }
                _label if self.tokens.eat(":") => {}
                opcode => {
                    body.code += INSTRUCTION;
                    match stem(opcode) {
                        "call" => body.function.callees.push(self.callee()?),
                        name => {
                            self.operands(name == "mov", &mut shared_names, &mut body.function)?
                        }
                    }
                }
            }
        }
        body.function.own.frame += body.argument;
        if let Some(pressure) = &mut self.pressure {
            body.function.own.frame += std::mem::take(pressure).most_spilled();
        }
        body.shared += shared_names.into_iter().map(|name| self.shared[name]).sum();
        Some(body)
    }

    /// Reads a declaration, and adds its variables to `used`.
    fn reserve(&mut self, used: &mut Bytes) -> Option<()> {
        for variable in variable::read(&mut self.tokens)? {
            place(variable.size, variable.attributes, used);
        }
        Some(())
    }

    /// Reads the rest of `call (results), name, (arguments);`.
    fn callee(&mut self) -> Option<usize> {
        self.tokens.eat(".uni");
        if self.tokens.eat("(") {
            self.skip_past(")")?;
            self.tokens.eat(",");
        }
        let name = self.tokens.name().ok()?;
        self.skip_past(";")?;
        Some(self.positions.get(name).copied().unwrap_or(INDIRECT))
    }

    /// Records the functions, kernels and shared variables that an instruction names.
    fn operands(
        &mut self,
        takes_addresses: bool,
        shared_names: &mut HashSet<&'a str>,
        function: &mut CallNode,
    ) -> Option<()> {
        loop {
            let token = self.tokens.next();
            let name = match token.as_bytes() {
                [] => return None,
                [b';'] => return Some(()),
                [b'%', ..] if self.pressure.is_none() => continue,
                [b'%' | b'_' | b'$' | b'a'..=b'z' | b'A'..=b'Z', ..] => stem(token),
                _ => continue,
            };
            if let Some(pressure) = &mut self.pressure {
                pressure.mention(name);
            }
            if self.shared.contains_key(name) {
                shared_names.insert(name);
            } else if takes_addresses {
                match self.positions.get(name) {
                    Some(&at) if self.functions[at].is_kernel => function.callees.push(at),
                    _ => self.take_address(name),
                }
            }
        }
    }

    fn finish(self) -> Entry {
        let Self { functions, kernels, mut entry, .. } = self;
        let needs = call_tree::needs(&functions);
        let launched = call_tree::launched(&functions, |kernel| needs[kernel].frame);
        for (position, kernel) in kernels {
            let CallNeeds { frame, runtime } = needs[position];
            entry.runtime = entry.runtime.max(runtime);
            let launched_frame = launched[position];
            entry.kernels.push(KernelCode { frame, runtime, launched_frame, ..kernel });
        }
        entry.kernels.sort_by(|a, b| a.name.cmp(&b.name));
        entry
    }
}
