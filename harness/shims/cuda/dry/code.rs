//! Modules, libraries and their kernels, as read from the image.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};

use tightfit_client::device_code;
use tightfit_cuda_abi::{
    self as cuda_abi, Address, Code, FUNCTION_DYNAMIC_SHARED, FUNCTION_LOCAL_SIZE,
    FUNCTION_STATIC_SHARED, INVALID_VALUE, NO_BINARY_FOR_GPU, Ordinal, Ptr, Raw, Status, Text,
};
use tightfit_model::module_code::{Entry, KernelCode, ModuleCode};
use tightfit_model::occupancy::BlockNeeds;
use tightfit_model::{Device, Note};
use tightfit_ptx::{Error, LinkedProgram};

use crate::arena::Arena;
use crate::context::{Context, current};
use crate::device::device;
use crate::kernel_name::KernelName;
use crate::variables::{ROOTS, Variables};
use crate::{
    FILE_NOT_FOUND, INVALID_HANDLE, NOT_FOUND, computes, computes_single_threads, initialised,
    lock, new_handle, require,
};

const INVALID_IMAGE: Code = 200;

/// The shared memory that a block has without opting in to more.
const DEFAULT_SHARED: u32 = 48 << 10;

/// The PTX of a module's image.
pub struct ModulePtx {
    /// As in `compute_86`.
    pub architecture: i32,
    pub program: Result<LinkedProgram, Error>,
}

impl ModulePtx {
    /// The image's PTX that best suits the device.
    fn of(image: &[u8], device: &Device) -> Option<Self> {
        let (version, texts) = device_code::ptx(image, device.compute_capability)?;
        let architecture = (version.major * 10 + version.minor) as i32;
        Some(Self { architecture, program: LinkedProgram::link(texts) })
    }
}

/// A module or a library. A library also serves as its own module.
struct DryModule {
    code: Arc<ModuleCode>,
    /// Read only if kernels are to be computed.
    ptx: Option<Arc<ModulePtx>>,
    /// By name, and by whether the handle is a `CUkernel`.
    functions: BTreeMap<(String, bool), &'static DryFunction>,
    variables: Variables,
}

pub struct DryFunction {
    pub name: &'static KernelName,
    c_name: CString,
    module: Raw,
    is_kernel: bool,
    pub code: KernelCode,
    pub block: BlockNeeds,
    architecture: i32,
    /// The architecture of the PTX that really runs, because CUB chooses a launch's shape by it.
    ptx_architecture: i32,
    /// A `CUkernel` shares this with its `CUfunction`.
    dynamic_shared: &'static AtomicU32,
    /// The `Root` of the module's variables at the last launch. `None` if the module has none.
    root: Option<AtomicUsize>,
}

type FunctionHandle = Option<&'static DryFunction>;

static FUNCTIONS: Arena<DryFunction> = Arena::new();

static MODULES: Mutex<BTreeMap<Raw, DryModule>> = Mutex::new(BTreeMap::new());

/// The current context's device, or else the first device, because a library needs no context.
pub fn device_in_use() -> Result<&'static Device, Code> {
    device(current().map_or(0, |context| context.ordinal))
}

/// The entry nearest to the device. The model decides whether the target can really run it.
fn entry(code: &ModuleCode) -> Result<&Entry, Code> {
    code.nearest_entry(device_in_use()?.compute_capability).ok_or(NO_BINARY_FOR_GPU)
}

/// The image that this call is loading, which the shim has already read.
fn image(call: &'static str, is_given: bool, otherwise: Code) -> Result<Arc<ModuleCode>, Code> {
    let code = cuda_abi::services().and_then(|services| (services.image_being_loaded)());
    require(is_given, otherwise)?;
    code.ok_or_else(|| {
        cuda_abi::note(call, Note::RejectedImage);
        INVALID_IMAGE
    })
}

/// Where the program has an image.
#[derive(Clone, Copy)]
enum ImageSource<'a> {
    Data(Raw),
    File(Text<'a>),
}

impl ImageSource<'_> {
    fn ptx(self) -> Option<Arc<ModulePtx>> {
        let bytes = match self {
            // SAFETY: the program passed this as an image.
            Self::Data(data) => unsafe { device_code::bytes(data as _) },
            Self::File(path) => path.read_file().map(Cow::from),
        };
        ModulePtx::of(&bytes?, device_in_use().ok()?).map(Arc::new)
    }
}

fn load_library(out: Ptr<Raw>, code: Arc<ModuleCode>, source: ImageSource) -> Status {
    let (module, functions, variables) = (new_handle(), BTreeMap::new(), Variables::default());
    let ptx = if computes() || computes_single_threads() { source.ptx() } else { None };
    lock(&MODULES).insert(module, DryModule { code, ptx, functions, variables });
    out.set(module)
}

fn load_module(out: Ptr<Raw>, code: Arc<ModuleCode>, source: ImageSource) -> Status {
    current()?;
    entry(&code)?;
    load_library(out, code, source)
}

fn in_module<T>(
    module: Raw,
    read: impl FnOnce(&mut DryModule) -> Result<T, Code>,
) -> Result<T, Code> {
    read(lock(&MODULES).get_mut(&module).ok_or(INVALID_HANDLE)?)
}

fn function(module: Raw, name: &str, is_kernel: bool) -> Result<FunctionHandle, Code> {
    in_module(module, |loaded| {
        let entry = entry(&loaded.code)?;
        let code = entry.kernel(name).ok_or(NOT_FOUND)?;
        if let Some(&function) = loaded.functions.get(&(name.to_owned(), is_kernel)) {
            return Ok(Some(function));
        }
        let left = DEFAULT_SHARED.saturating_sub(code.static_shared_memory.0 as u32);
        let architecture = (entry.architecture.major * 10 + entry.architecture.minor) as i32;
        let function = FUNCTIONS.add(DryFunction {
            name: KernelName::of(name)?,
            c_name: CString::new(name).unwrap_or_default(),
            root: (!entry.globals.is_empty()).then(AtomicUsize::default),
            module,
            is_kernel,
            code: code.clone(),
            block: BlockNeeds::choose(
                &loaded.code.block_needs(name),
                device_in_use()?.compute_capability,
            ),
            architecture,
            ptx_architecture: loaded.ptx.as_ref().map_or(architecture, |ptx| ptx.architecture),
            dynamic_shared: match loaded.functions.get(&(name.to_owned(), !is_kernel)) {
                Some(other) => other.dynamic_shared,
                None => Box::leak(Box::new(left.into())),
            },
        })?;
        loaded.functions.insert((name.to_owned(), is_kernel), function);
        Ok(Some(function))
    })
}

fn kernel_names(module: Raw) -> Result<Vec<String>, Code> {
    in_module(module, |loaded| {
        Ok(entry(&loaded.code)?.kernels.iter().map(|kernel| kernel.name.clone()).collect())
    })
}

fn enumerate(out: Ptr<FunctionHandle>, room: u32, module: Raw, is_kernel: bool) -> Status {
    // SAFETY: the program gave room for that many.
    for (place, name) in unsafe { out.each(room as usize) }.zip(kernel_names(module)?) {
        place.set(function(module, &name, is_kernel)?)?;
    }
    Ok(())
}

fn global(out: Ptr<Address>, size: Ptr<u64>, module: Raw, name: Text) -> Status {
    let name = name.string()?;
    in_module(module, |loaded| {
        let entry = entry(&loaded.code)?;
        let global = entry.global(&name).ok_or(NOT_FOUND)?;
        // A dry run may have PTX too, but must not use its table: a skipped kernel reaches only the
        // variables that the root links to.
        let ptx = loaded.ptx.as_ref().filter(|_| computes());
        let program = ptx.and_then(|ptx| ptx.program.as_ref().ok());
        let index = program.and_then(|it| it.variables().iter().position(|it| it.name == name));
        out.offer(match program.zip(index) {
            Some((program, index)) => {
                loaded.variables.table(program, current()?)?[index] as Address
            }
            None => loaded.variables.address(entry, global)?,
        });
        size.offer(global.size.0);
        Ok(())
    })
}

#[inline]
pub fn given(handle: Raw) -> Result<&'static DryFunction, Code> {
    FUNCTIONS.get(handle).ok_or(INVALID_HANDLE)
}

/// The calls for a `CUfunction` reject a `CUkernel`, and the other way round.
fn of_kind(handle: Raw, is_kernel: bool) -> Result<&'static DryFunction, Code> {
    FUNCTIONS.get(handle).filter(|function| function.is_kernel == is_kernel).ok_or(INVALID_HANDLE)
}

impl DryFunction {
    pub fn parameter_size(&self) -> usize {
        let ends = self.code.parameters.iter().map(|it| it.offset as usize + it.size as usize);
        ends.max().unwrap_or(0)
    }

    #[inline]
    pub fn most_dynamic_shared(&self) -> u32 {
        self.dynamic_shared.load(Relaxed)
    }

    pub fn ptx(&self) -> Option<Arc<ModulePtx>> {
        in_module(self.module, |loaded| Ok(loaded.ptx.clone())).ok()?
    }

    /// The addresses of all the variables in the module's PTX.
    pub fn addresses(
        &self,
        program: &LinkedProgram,
        context: &'static Context,
    ) -> Result<Arc<[u64]>, Code> {
        in_module(self.module, |loaded| loaded.variables.table(program, context))
    }

    /// An address whose links lead to all of the module's variables.
    #[inline]
    pub fn variables(&self, context: &'static Context) -> Result<Option<Address>, Code> {
        let Some(last) = &self.root else { return Ok(None) };
        if let Some(root) = ROOTS.get(last.load(Relaxed)).filter(|it| it.life == context.life()) {
            return Ok(Some(root.address));
        }
        let root = in_module(self.module, |it| it.variables.root(entry(&it.code)?, context))?;
        last.store(ptr::from_ref(root).addr(), Relaxed);
        Ok(Some(root.address))
    }

    fn attribute(&self, which: u32) -> Result<i32, Code> {
        Ok(match which {
            0 => self.block.most_threads() as i32,
            FUNCTION_STATIC_SHARED => self.code.static_shared_memory.0 as i32,
            FUNCTION_LOCAL_SIZE => self.code.frame.0 as i32,
            // If the count is unknown, give the registers that each thread of a full SM has.
            4 => self.block.registers.unwrap_or(32) as i32,
            5 => self.ptx_architecture,
            6 => self.architecture,
            FUNCTION_DYNAMIC_SHARED => self.dynamic_shared.load(Relaxed) as i32,
            9 => -1,
            2 | 7 | 10..=15 => 0,
            _ => return Err(INVALID_VALUE),
        })
    }

    fn set_attribute(&self, which: u32, value: i32) -> Status {
        if which == FUNCTION_DYNAMIC_SHARED {
            let most = device_in_use()?.shared_memory - self.code.static_shared_memory;
            require(u64::try_from(value).is_ok_and(|value| value <= most.0), INVALID_VALUE)?;
            self.dynamic_shared.store(value as u32, Relaxed);
        }
        require((FUNCTION_DYNAMIC_SHARED..=15).contains(&which), INVALID_VALUE)
    }
}

exports! {
    after initialised;

    cuModuleLoadData | cuModuleLoadDataEx | cuModuleLoadFatBinary(out: Ptr<Raw>, data: Raw) {
        load_module(out, image("cuModuleLoadData", data != 0, INVALID_VALUE)?, ImageSource::Data(data))
    }

    cuModuleLoad(out: Ptr<Raw>, path: Text) {
        load_module(out, image("cuModuleLoad", path.names_a_file(), FILE_NOT_FOUND)?, ImageSource::File(path))
    }

    cuLibraryLoadData(out: Ptr<Raw>, data: Raw) {
        load_library(out, image("cuLibraryLoadData", data != 0, INVALID_VALUE)?, ImageSource::Data(data))
    }

    cuLibraryLoadFromFile(out: Ptr<Raw>, path: Text) {
        load_library(out, image("cuLibraryLoadFromFile", path.names_a_file(), FILE_NOT_FOUND)?, ImageSource::File(path))
    }

    cuModuleUnload | cuLibraryUnload(module: Raw) {
        lock(&MODULES).remove(&module).map(drop).ok_or(INVALID_HANDLE)
    }

    cuModuleGetLoadingMode(mode: Ptr<u32>) {
        mode.set(if cuda_abi::loads_eagerly() { 1 } else { 2 })
    }

    cuLibraryGetModule(out: Ptr<Raw>, library: Raw) {
        current()?;
        in_module(library, |loaded| entry(&loaded.code).and(out.set(library)))
    }

    cuModuleGetFunction(out: Ptr<FunctionHandle>, module: Raw, name: Text) {
        out.set(function(module, &name.string()?, false)?)
    }

    cuLibraryGetKernel(out: Ptr<FunctionHandle>, library: Raw, name: Text) {
        out.set(function(library, &name.string()?, true)?)
    }

    cuKernelGetFunction(out: Ptr<FunctionHandle>, kernel: Raw) {
        let kernel = of_kind(kernel, true)?;
        current()?;
        out.set(function(kernel.module, &kernel.code.name, false)?)
    }

    cuModuleGetFunctionCount | cuLibraryGetKernelCount(count: Ptr<u32>, module: Raw) {
        count.set(kernel_names(module)?.len() as u32)
    }

    cuModuleEnumerateFunctions(out: Ptr<FunctionHandle>, room: u32, module: Raw) {
        enumerate(out, room, module, false)
    }

    cuLibraryEnumerateKernels(out: Ptr<FunctionHandle>, room: u32, library: Raw) {
        enumerate(out, room, library, true)
    }

    cuModuleGetGlobal_v2 | cuLibraryGetGlobal | cuLibraryGetManaged
    (out: Ptr<Address>, size: Ptr<u64>, module: Raw, name: Text) {
        global(out, size, module, name)
    }

    cuFuncGetAttribute(out: Ptr<i32>, which: u32, function: Raw) {
        out.set(of_kind(function, false)?.attribute(which)?)
    }

    cuKernelGetAttribute(out: Ptr<i32>, which: u32, kernel: Raw, ordinal: Ordinal) {
        device(ordinal)?;
        out.set(of_kind(kernel, true)?.attribute(which)?)
    }

    cuFuncSetAttribute(function: Raw, which: u32, value: i32) {
        of_kind(function, false)?.set_attribute(which, value)
    }

    cuKernelSetAttribute(which: u32, value: i32, kernel: Raw, ordinal: Ordinal) {
        device(ordinal)?;
        of_kind(kernel, true)?.set_attribute(which, value)
    }

    cuFuncGetName(out: Ptr<Text>, function: Raw) {
        out.set(of_kind(function, false)?.c_name.as_c_str().into())
    }

    cuKernelGetName(out: Ptr<Text>, kernel: Raw) {
        out.set(of_kind(kernel, true)?.c_name.as_c_str().into())
    }

    cuFuncGetModule(out: Ptr<Raw>, function: Raw) {
        out.set(of_kind(function, false)?.module)
    }

    cuKernelGetLibrary(out: Ptr<Raw>, kernel: Raw) {
        out.set(of_kind(kernel, true)?.module)
    }

    cuFuncGetParamInfo | cuKernelGetParamInfo(function: Raw, index: usize, offset: Ptr<u64>, size: Ptr<u64>) {
        let parameter = given(function)?.code.parameters.get(index).ok_or(INVALID_VALUE)?;
        size.offer(parameter.size.into());
        offset.set(parameter.offset.into())
    }

    cuFuncIsLoaded(state: Ptr<u32>, function: Raw) {
        of_kind(function, false)?;
        state.set(1)
    }
}
