//! The images, kernels and variables that a program's constructors register. An image is loaded
//! when something in it is first used, as NVIDIA's runtime does.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, process};

use tightfit_client::fork;
use tightfit_cuda_abi::{
    Address, Code, NOT_FOUND, OUT_OF_MEMORY, Ptr, Raw, Status, Text, ask, loads_eagerly,
};
use tightfit_model::HandleMap;

use crate::driver::*;
use crate::errors::{INVALID_FUNCTION, INVALID_SYMBOL, renamed};
use crate::lock;

struct Fatbin {
    data: Raw,
    /// Whether each of its kernels is loaded as soon as there is a context.
    eager: bool,
    /// Only the `owner` locks it: a child that was forked later cannot use the driver.
    library: Mutex<Option<Result<Raw, Code>>>,
    /// The process that has loaded it, or is loading it.
    owner: AtomicU32,
    /// The host addresses of the image's kernels and variables. Lock `REGISTRY` first.
    symbols: Mutex<Vec<Raw>>,
}

#[derive(Clone, Copy, PartialEq)]
enum SymbolKind {
    /// With the driver's handle, once it has been looked up.
    Kernel(Option<Raw>),
    Variable,
    /// A managed variable's host address is that of the pointer through which the host reaches it.
    Managed,
}

#[derive(Clone)]
struct HostSymbol {
    image: Arc<Fatbin>,
    name: Arc<CStr>,
    kind: SymbolKind,
}

#[derive(Default)]
struct Registry {
    images: HandleMap<Raw, Arc<Fatbin>>,
    symbols: HandleMap<Raw, HostSymbol>,
}

/// Never hold this across a call to the driver: constructors take it inside the loader's lock.
static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

/// An eager image or a context has appeared since the eager images were last loaded.
static EAGER_WORK: AtomicBool = AtomicBool::new(false);

impl Fatbin {
    /// Loads the image once. A failure is remembered too, unless it was for lack of memory.
    fn library(&self) -> Result<Raw, Code> {
        self.owner.store(process::id(), Relaxed);
        let mut library = lock(&self.library);
        let known = library.filter(|&library| library != Err(OUT_OF_MEMORY));
        // SAFETY: the program registered this as an image.
        let load = || ask(|out| unsafe { cuLibraryLoadData(out, self.data, 0, 0, 0, 0, 0, 0) });
        *library.insert(known.unwrap_or_else(load))
    }

    fn symbols_of(&self, wanted: impl Fn(SymbolKind) -> bool) -> Vec<Raw> {
        let registry = lock(&REGISTRY);
        let mut hosts = lock(&self.symbols).clone();
        hosts.retain(|host| registry.symbols.get(host).is_some_and(|symbol| wanted(symbol.kind)));
        hosts
    }
}

pub fn prepare_for_forks() {
    fork::hold(&REGISTRY);
}

fn symbol(host: Raw) -> Option<HostSymbol> {
    lock(&REGISTRY).symbols.get(&host).cloned()
}

fn image(handle: Raw) -> Option<Arc<Fatbin>> {
    lock(&REGISTRY).images.get(&handle).cloned()
}

/// A template's kernel is registered by every file that uses it. The first counts.
fn register(handle: Raw, host: Raw, name: Text, kind: SymbolKind) {
    let Ok(name) = name.get() else { return };
    let Registry { images, symbols } = &mut *lock(&REGISTRY);
    if let Some(image) = images.get(&handle)
        && !symbols.contains_key(&host)
    {
        lock(&image.symbols).push(host);
        symbols.insert(host, HostSymbol { image: image.clone(), name: name.into(), kind });
    }
}

pub fn context_started() {
    EAGER_WORK.store(true, Relaxed);
}

#[inline]
pub fn load_eager_images() -> Status {
    if !EAGER_WORK.load(Relaxed) || !EAGER_WORK.swap(false, Relaxed) {
        return Ok(());
    }
    let mut eager: Vec<_> =
        lock(&REGISTRY).images.values().filter(|it| it.eager).cloned().collect();
    eager.sort_by_key(|image| image.data);
    for host in
        eager.iter().flat_map(|it| it.symbols_of(|kind| matches!(kind, SymbolKind::Kernel(_))))
    {
        // Any other error is reported when the program uses that kernel.
        if function(host) == Err(OUT_OF_MEMORY) {
            EAGER_WORK.store(true, Relaxed);
            return Err(OUT_OF_MEMORY);
        }
    }
    Ok(())
}

/// The driver's `CUkernel` for a host function. An unregistered address may be one already.
#[inline]
pub fn kernel(host: Raw) -> Result<Raw, Code> {
    let kind = lock(&REGISTRY).symbols.get(&host).map(|symbol| symbol.kind);
    if let Some(SymbolKind::Kernel(Some(kernel))) = kind {
        return Ok(kernel);
    }
    let Some(HostSymbol { image, name, .. }) = symbol(host) else {
        let refused = |code| if code == OUT_OF_MEMORY { code } else { INVALID_FUNCTION };
        return ask(|out| cuKernelGetFunction(out, host)).map(|_| host).map_err(refused);
    };
    let library = image.library()?;
    let kernel = ask(|out| cuLibraryGetKernel(out, library, (&*name).into()));
    let kernel = kernel.map_err(renamed(NOT_FOUND, INVALID_FUNCTION))?;
    lock(&REGISTRY).symbols.entry(host).and_modify(|it| it.kind = SymbolKind::Kernel(Some(kernel)));
    Ok(kernel)
}

/// The `CUfunction` for a host function in the current context. This loads its code there.
pub fn function(host: Raw) -> Result<Raw, Code> {
    let kernel = kernel(host)?;
    ask(|out| cuKernelGetFunction(out, kernel))
}

/// The reverse of [`kernel`].
pub fn host_function(kernel: Raw) -> Raw {
    let symbols = &lock(&REGISTRY).symbols;
    let found = symbols.iter().find(|(_, symbol)| symbol.kind == SymbolKind::Kernel(Some(kernel)));
    found.map_or(kernel, |(&host, _)| host)
}

/// The address and size of a `__device__`, `__constant__` or `__managed__` variable.
pub fn variable(host: Raw) -> Result<(Address, usize), Code> {
    let HostSymbol { image, name, kind } = symbol(host).ok_or(INVALID_SYMBOL)?;
    let find = if kind == SymbolKind::Managed { cuLibraryGetManaged } else { cuLibraryGetGlobal };
    let (library, mut size) = (image.library()?, 0);
    let address = ask(|out| find(out, (&mut size).into(), library, (&*name).into()));
    Ok((address.map_err(renamed(NOT_FOUND, INVALID_SYMBOL))?, size))
}

/// The host addresses of an image's `__managed__` variables.
pub fn managed_variables(handle: Raw) -> Result<Vec<Raw>, Code> {
    Ok(image(handle).ok_or(INVALID_SYMBOL)?.symbols_of(|kind| kind == SymbolKind::Managed))
}

/// Points the host's pointer to a managed variable at the variable's memory.
pub fn place_managed_variable(handle: Raw, host: Raw) -> Status {
    let (address, _) = variable(host)?;
    // From now on the program names the variable by this address.
    if let Some(symbol) =
        symbol(host).filter(|it| it.kind == SymbolKind::Managed && address != host)
    {
        // SAFETY: the program registered this as the place of a pointer.
        unsafe { (host as *mut Address).write(address) };
        register(handle, address, (&*symbol.name).into(), SymbolKind::Managed);
    }
    Ok(())
}

functions! {
    __cudaRegisterFatBinary(call, data: Raw) -> Raw {
        // CUDA 11 is lazy only on request.
        let lazy_was_asked = env::var_os("CUDA_MODULE_LOADING").is_some_and(|mode| mode == "LAZY");
        let eager = loads_eagerly() || (call.major() < 12 && !lazy_was_asked);
        let (library, owner, symbols) = Default::default();
        let image = Arc::new(Fatbin { data, eager, library, owner, symbols });
        let handle = Arc::as_ptr(&image) as Raw;
        lock(&REGISTRY).images.insert(handle, image);
        handle
    }

    __cudaRegisterFatBinaryEnd(call, handle: Raw) -> () {
        EAGER_WORK.store(true, Relaxed);
    }

    __cudaRegisterFunction(call, handle: Raw, host: Raw, stub: Raw, name: Text, limit: i32, a: Raw, b: Raw, c: Raw, d: Raw, e: Raw) -> () {
        register(handle, host, name, SymbolKind::Kernel(None));
    }

    __cudaRegisterVar(call, handle: Raw, host: Raw, device: Raw, name: Text, external: i32, size: usize, constant: i32, global: i32) -> () {
        register(handle, host, name, SymbolKind::Variable);
    }

    __cudaRegisterManagedVar(call, handle: Raw, host: Raw, device: Raw, name: Text, external: i32, size: usize, constant: i32, global: i32) -> () {
        register(handle, host, name, SymbolKind::Managed);
    }

    __cudaUnregisterFatBinary(call, handle: Raw) -> () {
        let mut registry = lock(&REGISTRY);
        let Some(image) = registry.images.remove(&handle) else { return };
        for host in lock(&image.symbols).iter() {
            registry.symbols.remove(host);
        }
        drop(registry);
        // A forked child runs its parent's exit handlers, and must leave the parent's code alone.
        if image.owner.load(Relaxed) == process::id() && let Some(Ok(library)) = *lock(&image.library) {
            let _ = cuLibraryUnload(library);
        }
    }

    // The launch that follows accepts a host function too, so nothing has to be loaded yet.
    __cudaGetKernel(call, out: Ptr<Raw>, host: Raw) {
        out.set(host)
    }
}
