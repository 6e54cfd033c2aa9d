//! Modules, linked by name.

use std::ops::Range;
use std::sync::OnceLock;

use crate::address::{FUNCTIONS, join};
use crate::code::{Bytecode, SharedLayout};
use crate::hash::Map;
use crate::lower::Leaf;
use crate::parse::{
    FunctionText, Initialiser, Linkage, ModuleItem, Tokens, VariableDecl, next_item,
};
use crate::{Error, Host, KernelFault, Launch, UndefinedResult, lower, prepare, run};

/// Twice what CUDA allows for a kernel's parameters.
const MOST_PARAMETER_BYTES: usize = 1 << 16;

/// A set of linked modules. It holds no device addresses, so one program can serve every device and
/// any number of launches at once.
#[derive(Default)]
pub struct LinkedProgram {
    texts: Vec<String>,
    pub(crate) functions: Vec<LinkedFunction>,
    pub(crate) shared: Vec<VariableDecl>,
    variables: Vec<Variable>,
    /// One for each variable.
    definitions: Vec<Definition>,
    /// The private names of each module.
    modules: Vec<SymbolTable>,
    public: SymbolTable,
    kernels: Map<String, KernelId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelId(pub(crate) usize);

/// A variable in global or constant memory. The caller chooses its address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub size: u64,
    pub align: u64,
    pub constant: bool,
    pub managed: bool,
}

struct Definition {
    initialiser: Initialiser,
    module: usize,
    element_size: u32,
}

pub(crate) struct LinkedFunction {
    pub header: FunctionText,
    pub module: usize,
    text: usize,
    /// The byte range of each of a kernel's parameters.
    pub layout: Vec<Range<usize>>,
    code: OnceLock<Result<Bytecode, KernelFault>>,
    leaf: OnceLock<Option<Leaf>>,
    shared: OnceLock<SharedLayout>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LinkedSymbol {
    Function(usize),
    Variable(usize),
    Shared(usize),
}

/// If several symbols have one name, the strongest wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Declared,
    Weak,
    Defined,
}

type SymbolTable = Map<String, (LinkedSymbol, Strength)>;

impl LinkedProgram {
    /// Reads the declarations of each text. A function's body is read at its first launch.
    pub fn link(texts: Vec<String>) -> Result<Self, Error> {
        let mut program = Self::default();
        for (index, text) in texts.iter().enumerate() {
            let mut tokens = Tokens::new(text, 0);
            if tokens.peek() != ".version" {
                return Err(tokens.unexpected("`.version`").into());
            }
            while !tokens.peek().is_empty() {
                let (linkage, item) = next_item(&mut tokens)?;
                program.add(item, linkage, index)?;
            }
        }
        for Definition { initialiser, module, .. } in &program.definitions {
            for name in initialiser.pointers.iter().map(|pointer| &pointer.name) {
                if matches!(program.symbol(*module, name), None | Some(LinkedSymbol::Shared(_))) {
                    return Err(KernelFault::BadPtx(format!("`{name}` is not defined")).into());
                }
            }
        }
        program.texts = texts;
        Ok(program)
    }

    /// The variables that are defined, in the order of [`Launch::variables`].
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The first bytes of variable `index`, given the address of each. The rest are zero.
    pub fn initial_bytes(&self, index: usize, addresses: &[u64]) -> Vec<u8> {
        let Definition { initialiser, module, .. } = &self.definitions[index];
        let mut bytes = initialiser.bytes.clone();
        for pointer in &initialiser.pointers {
            let address = match self.symbol(*module, &pointer.name) {
                Some(LinkedSymbol::Variable(index)) => addresses[index],
                Some(LinkedSymbol::Function(index)) => join(index as u32, FUNCTIONS),
                _ => unreachable!("linking has looked at every pointer"),
            };
            let value = u128::from(address.wrapping_add_signed(pointer.addend) >> pointer.shift);
            bytes[pointer.place.clone()]
                .copy_from_slice(&value.to_le_bytes()[..pointer.place.len()]);
        }
        bytes
    }

    pub fn kernel(&self, name: &str) -> Option<KernelId> {
        self.kernels.get(name).copied()
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels.keys().map(String::as_str)
    }

    /// Where each parameter lies in [`Launch::parameters`].
    pub fn parameters(&self, kernel: KernelId) -> &[Range<usize>] {
        &self.functions[kernel.0].layout
    }

    /// Whether a kernel might call [`Host::malloc`].
    pub fn uses_heap(&self) -> bool {
        self.public.contains_key("malloc")
    }

    /// Prepares every function, and lists the unsupported or invalid things in them.
    pub fn obstacles(&self) -> Vec<KernelFault> {
        let mut all = Vec::new();
        for (index, function) in self.functions.iter().enumerate() {
            match function.header.body.as_ref().map(|_| self.code(index)) {
                Some(Ok(code)) => all.extend(code.obstacles().cloned()),
                Some(Err(fault)) => all.push(fault),
                None => {}
            }
        }
        all
    }

    /// Runs a grid to completion, on this thread and on helper threads.
    pub fn launch(
        &self,
        kernel: KernelId,
        launch: &Launch,
        host: &dyn Host,
    ) -> Result<UndefinedResult, Error> {
        run::launch(self, kernel, launch, host)
    }

    pub(crate) fn symbol(&self, module: usize, name: &str) -> Option<LinkedSymbol> {
        self.modules[module].get(name).or_else(|| self.public.get(name)).map(|found| found.0)
    }

    pub(crate) fn element_size(&self, variable: usize) -> u32 {
        self.definitions[variable].element_size
    }

    pub(crate) fn text_of(&self, function: &LinkedFunction) -> &str {
        &self.texts[function.text]
    }

    #[inline]
    pub(crate) fn code(&self, function: usize) -> Result<&Bytecode, KernelFault> {
        let prepare = || prepare::prepare(lower::lower(self, function, true)?, self);
        cached(&self.functions[function].code, prepare).as_ref().map_err(KernelFault::clone)
    }

    pub(crate) fn leaf(&self, function: usize) -> Option<&Leaf> {
        cached(&self.functions[function].leaf, || Leaf::of(self, function)).as_ref()
    }

    pub(crate) fn shared_layout(&self, kernel: KernelId) -> &SharedLayout {
        cached(&self.functions[kernel.0].shared, || SharedLayout::of(self, kernel))
    }

    fn add(&mut self, item: ModuleItem, linkage: Linkage, text: usize) -> Result<(), KernelFault> {
        let strength = match linkage {
            Linkage::Extern => Strength::Declared,
            Linkage::Weak => Strength::Weak,
            Linkage::Private | Linkage::Visible => Strength::Defined,
        };
        match item {
            ModuleItem::Start => self.modules.push(SymbolTable::default()),
            ModuleItem::Function(header) => self.add_function(header, linkage, strength, text)?,
            ModuleItem::Variables { .. } if linkage == Linkage::Extern => {}
            ModuleItem::Variables { constant, declared } => {
                for (declared, initialiser) in declared {
                    self.add_variable(declared, initialiser, constant, linkage, strength)?;
                }
            }
            ModuleItem::Shared(declared) => {
                for mut declared in declared {
                    // Unless another module defines it, it is the dynamic shared memory.
                    if linkage == Linkage::Extern {
                        declared.sizes = vec![0];
                    }
                    let symbol = LinkedSymbol::Shared(self.shared.len());
                    self.bind(&declared.name, symbol, linkage, strength)?;
                    self.shared.push(declared);
                }
            }
            ModuleItem::Alias { name, of } => {
                let module = self.modules.len() - 1;
                let missing = || KernelFault::BadPtx(format!("`{of}` is not defined"));
                let symbol = self.symbol(module, &of).ok_or_else(missing)?;
                let is_public = self.public.contains_key(&name);
                let linkage = if is_public { Linkage::Weak } else { Linkage::Private };
                self.bind(&name, symbol, linkage, Strength::Weak)?;
            }
            ModuleItem::Ignored => {}
        }
        Ok(())
    }

    fn add_function(
        &mut self,
        header: FunctionText,
        linkage: Linkage,
        strength: Strength,
        text: usize,
    ) -> Result<(), KernelFault> {
        let index = self.functions.len();
        let strength = if header.body.is_some() { strength } else { Strength::Declared };
        if !self.bind(&header.name, LinkedSymbol::Function(index), linkage, strength)? {
            return Ok(());
        }
        let (mut layout, mut end) = (Vec::new(), 0usize);
        for declared in header.parameters.iter().chain(&header.results) {
            let start = end.next_multiple_of(declared.attributes.align as usize);
            end = start + declared.size() as usize;
            if end > MOST_PARAMETER_BYTES {
                return Err(KernelFault::BadPtx(format!(
                    "`{}` has too many parameters",
                    header.name
                )));
            }
            layout.push(start..end);
        }
        if header.is_kernel && header.body.is_some() {
            self.kernels.insert(header.name.clone(), KernelId(index));
        }
        let (module, (code, leaf, shared)) = (self.modules.len() - 1, Default::default());
        self.functions.push(LinkedFunction { header, module, text, layout, code, leaf, shared });
        Ok(())
    }

    fn add_variable(
        &mut self,
        declared: VariableDecl,
        initialiser: Initialiser,
        constant: bool,
        linkage: Linkage,
        strength: Strength,
    ) -> Result<(), KernelFault> {
        // A definition that overrides a weak variable takes its place in the list.
        let index = match self.public.get(&declared.name) {
            Some((LinkedSymbol::Variable(index), _)) if linkage != Linkage::Private => *index,
            _ => self.variables.len(),
        };
        if !self.bind(&declared.name, LinkedSymbol::Variable(index), linkage, strength)? {
            return Ok(());
        }
        let size = declared.size().max(initialiser.bytes.len() as u64);
        let (align, managed) = (declared.attributes.align, declared.attributes.managed);
        let (module, element_size) = (self.modules.len() - 1, declared.attributes.ty.bytes());
        let variable = Variable { name: declared.name, size, align, constant, managed };
        let definition = Definition { initialiser, module, element_size };
        if index == self.variables.len() {
            self.variables.push(variable);
            self.definitions.push(definition);
        } else {
            (self.variables[index], self.definitions[index]) = (variable, definition);
        }
        Ok(())
    }

    /// Returns whether the name now means `symbol`.
    fn bind(
        &mut self,
        name: &str,
        symbol: LinkedSymbol,
        linkage: Linkage,
        strength: Strength,
    ) -> Result<bool, KernelFault> {
        let own = self.modules.last_mut().expect("each text starts a module");
        let is_private = linkage == Linkage::Private || own.contains_key(name);
        let names = if is_private { own } else { &mut self.public };
        match names.get(name) {
            Some((_, Strength::Defined)) if strength == Strength::Defined => {
                Err(KernelFault::BadPtx(format!("`{name}` is defined twice")))
            }
            Some((_, old)) if *old >= strength => Ok(false),
            _ => {
                names.insert(name.to_owned(), (symbol, strength));
                Ok(true)
            }
        }
    }
}

/// Unlike `get_or_init`, this holds no lock during `work`, so a child that is forked meanwhile
/// cannot deadlock. The price is that two threads may both do the work.
#[inline]
fn cached<T>(cell: &OnceLock<T>, work: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = work();
        cell.get_or_init(|| value)
    })
}
