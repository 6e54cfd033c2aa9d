//! Modules and libraries. A module's globals are taken when it loads, and a library's at its first
//! use in a context. Each kernel's code follows when that kernel is first wanted.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use tightfit_client::device_code;
use tightfit_cuda_abi::{Code, Ptr, Raw, Text, loads_eagerly};
use tightfit_model::module_code::{Entry, ModuleCode};
use tightfit_model::{Bytes, DeviceRuntime, Handle, HandleMap, Note, Request};

use crate::context::{self, Context};
use crate::device;
use crate::hook::{Call, Outcome, Stop, on_gpu};
use crate::objects::{Session, session, take};

/// `CU_LIBRARY_BINARY_IS_PRESERVED`.
const IMAGE_IS_KEPT: u32 = 1;

/// An image that the program passed to the driver.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Data(*const c_void);

// SAFETY: the image is only read, and one that is stored stays for as long as its library.
unsafe impl Send for Data {}

#[derive(Clone)]
pub enum Image {
    Read(Arc<ModuleCode>),
    /// Not read until it is used: the runtime registers thousands that never are.
    Kept(Data),
    Unreadable,
    /// Loaded through a private table, as by the CUDA 11 runtime.
    Unseen,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    /// The globals, and whatever code does not wait for its kernel.
    Base,
    Kernel(Arc<str>),
    /// A variable of an unseen module.
    Global(String),
}

struct Module {
    image: Image,
    /// A library has none.
    context: Option<Context>,
    /// What each context has taken.
    loaded: BTreeMap<(Handle, Part), Handle>,
}

#[derive(Default)]
pub struct Modules {
    known: HandleMap<Raw, Module>,
    /// The library behind each module that `cuLibraryGetModule` gave.
    libraries: HandleMap<Raw, Raw>,
}

thread_local! {
    // With no destructor, since programs load code as they exit.
    static LOADING: ManuallyDrop<RefCell<Option<Arc<ModuleCode>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// The dry driver takes the image from here, so that it is read once.
pub fn being_loaded() -> Option<Arc<ModuleCode>> {
    LOADING.with(|loading| loading.take())
}

impl Data {
    pub fn read(self) -> Image {
        // SAFETY: the program passed this as an image, or promised to keep it.
        Image::of(unsafe { device_code::describe(self.0) })
    }

    pub fn read_unless_kept(self, options: Ptr<u32>, values: Ptr<usize>, count: u32) -> Image {
        // SAFETY: both arrays have `count` elements.
        let mut pairs = unsafe { options.each(count as usize).zip(values.each(count as usize)) };
        let kept = pairs.any(|(option, value)| {
            option.get() == Ok(IMAGE_IS_KEPT) && value.get().is_ok_and(|value| value != 0)
        });
        if kept && on_gpu() { Image::Kept(self) } else { self.read() }
    }
}

impl Image {
    fn of(code: Option<ModuleCode>) -> Self {
        let code = code.filter(|code| !code.entries.is_empty() || !code.incomplete);
        code.map_or(Self::Unreadable, |code| Self::Read(code.into()))
    }

    pub fn of_file(path: Text) -> Self {
        Self::of(path.read_file().and_then(|bytes| device_code::describe_bytes(&bytes)))
    }

    pub fn code(&self) -> Option<&ModuleCode> {
        if let Self::Read(code) = self { Some(code) } else { None }
    }

    fn offer_to_dry_driver(&self) {
        let code = if let Self::Read(code) = self { Some(code.clone()) } else { None };
        LOADING.with(|loading| loading.replace(code.filter(|_| !on_gpu())));
    }

    /// The entry that the target would run. Code that was built for the host alone stands in.
    fn entry(&self, context: Context) -> Option<&Entry> {
        let code = self.code()?;
        let own = code.entry_for(device::target(context.device).compute_capability);
        own.or_else(|| code.entries.iter().max_by_key(|entry| entry.architecture))
    }

    /// The globals, the code and the device runtime that a part takes.
    fn cost(&self, context: Context, part: &Part) -> (Bytes, Bytes, DeviceRuntime) {
        let nothing = (Bytes::ZERO, Bytes::ZERO, DeviceRuntime::None);
        let Some(entry) = self.entry(context) else { return nothing };
        match part {
            Part::Base if loads_eagerly() => (entry.globals_size, entry.code, entry.runtime),
            Part::Base => {
                let waiting = entry.kernels.iter().map(|kernel| kernel.code).sum();
                (entry.globals_size, entry.code - waiting, entry.runtime)
            }
            Part::Kernel(name) if !loads_eagerly() => {
                let code = entry.kernel(name).map_or(Bytes::ZERO, |kernel| kernel.code);
                (Bytes::ZERO, code, DeviceRuntime::None)
            }
            _ => nothing,
        }
    }

    /// Says what the charge for this image leaves out.
    fn confess(&self, call: &Call, context: Context) {
        let target = device::target(context.device).compute_capability;
        match self {
            Self::Read(code) if code.incomplete => call.note(Note::PartlyReadModule),
            Self::Read(code) if code.entry_for(target).is_none() => {
                call.note(Note::NoCodeFor { target })
            }
            Self::Unreadable => call.note(Note::UnreadModule),
            Self::Unseen => call.note(Note::UnseenModule),
            _ => {}
        }
    }
}

fn request(context: Context, id: Handle, cost: (Bytes, Bytes, DeviceRuntime)) -> Request {
    let (globals, code, runtime) = cost;
    Request::LoadModule { context: context.id, id, globals, code, runtime }
}

impl Modules {
    pub fn forget_context(&mut self, context: Context) {
        self.known.retain(|_, module| module.context != Some(context));
        for module in self.known.values_mut() {
            module.loaded.retain(|(owner, _), _| *owner != context.id);
        }
    }

    /// The handle under which a module's or a library's charges are kept.
    pub fn resolve(&self, raw: Raw) -> Raw {
        self.libraries.get(&raw).copied().unwrap_or(raw)
    }
}

fn remove(call: &Call, session: &mut Session, raw: Raw, module: Option<Module>) {
    let objects = session.objects();
    objects.modules.libraries.retain(|&alias, &mut library| alias != raw && library != raw);
    objects.kernels.forget(|function| function.module == raw || function.module == 0);
    for id in module.into_iter().flat_map(|module| module.loaded.into_values()) {
        session.tell(call.name, Request::Free { id });
    }
}

fn insert(call: &Call, session: &mut Session, raw: Raw, module: Module) {
    let modules = &mut session.objects().modules;
    let was_alias = modules.libraries.contains_key(&raw);
    // The driver reused the handle, so the old module has gone.
    let old = modules.known.insert(raw, module);
    if old.is_some() || was_alias {
        remove(call, session, raw, old);
    }
}

pub fn load(call: &Call, out: Ptr<Raw>, image: Image) -> Outcome {
    image.offer_to_dry_driver();
    let (session, context) = context::current(call)?;
    let cost = image.cost(context, &Part::Base);
    let (mut session, id) = take(call, session, |id| request(context, id, cost))?;
    let loaded = BTreeMap::from([((context.id, Part::Base), id)]);
    let module = Module { image: image.clone(), context: Some(context), loaded };
    insert(call, &mut session, out.get()?, module);
    drop(session);
    image.confess(call, context);
    Ok(())
}

pub fn load_library(call: &Call, out: Ptr<Raw>, image: Image) -> Outcome {
    image.offer_to_dry_driver();
    call.forward_granted(Bytes::ZERO)?;
    let (raw, module) = (out.get()?, Module { image, context: None, loaded: [].into() });
    let mut session = session()?;
    insert(call, &mut session, raw, module);
    if loads_eagerly() {
        let contexts: Vec<_> = session.objects().contexts.living.values().copied().collect();
        drop(session);
        contexts.into_iter().try_for_each(|context| bring(call, raw, context, None).map(drop))?;
    }
    Ok(())
}

pub fn load_eager_libraries(call: &Call, context: Context) -> Outcome {
    if !loads_eagerly() {
        return Ok(());
    }
    let mut session = session()?;
    let known = session.objects().modules.known.iter();
    let mut libraries: Vec<_> =
        known.filter(|(_, module)| module.context.is_none()).map(|(&raw, _)| raw).collect();
    drop(session);
    libraries.sort_unstable();
    libraries.into_iter().try_for_each(|raw| bring(call, raw, context, None).map(drop))
}

pub fn unload(call: &Call, raw: Raw) -> Outcome {
    let module = session()?.objects().modules.known.remove(&raw);
    let status = call.forward();
    let mut session = session()?;
    match status {
        Ok(()) => remove(call, &mut session, raw, module),
        Err(_) => session.objects().modules.known.extend(module.map(|module| (raw, module))),
    }
    Ok(status?)
}

/// A module's image, read if it has not been yet.
fn image(raw: Raw, context: Context) -> Result<Image, Code> {
    let unseen = || Module { image: Image::Unseen, context: Some(context), loaded: [].into() };
    let image = session()?.objects().modules.known.entry(raw).or_insert_with(unseen).image.clone();
    let Image::Kept(data) = image else { return Ok(image) };
    let image = data.read();
    session()?.objects().modules.known.entry(raw).and_modify(|module| module.image = image.clone());
    Ok(image)
}

/// Takes a part unless the context has it. Returns whether it was new.
fn take_part(
    call: &Call,
    raw: Raw,
    context: Context,
    part: Part,
    cost: impl FnOnce(&Part) -> (Bytes, Bytes, DeviceRuntime),
) -> Result<bool, Code> {
    let (mut session, key) = (session()?, (context.id, part));
    let module = session.objects().modules.known.get(&raw);
    if module.is_none_or(|module| module.loaded.contains_key(&key)) {
        return Ok(false);
    }
    let id = session.new_handle();
    session.request_in_passing(call.site(), request(context, id, cost(&key.1)))?;
    session
        .objects()
        .modules
        .known
        .entry(raw)
        .and_modify(|module| _ = module.loaded.insert(key, id));
    Ok(true)
}

/// Takes what the context still lacks of a module, and of one of its kernels.
pub fn bring(call: &Call, raw: Raw, context: Context, kernel: Option<&Arc<str>>) -> Outcome<Image> {
    let image = image(raw, context)?;
    if take_part(call, raw, context, Part::Base, |part| image.cost(context, part))? {
        image.confess(call, context);
    }
    if let Some(name) = kernel.filter(|_| image.code().is_some()) {
        take_part(call, raw, context, Part::Kernel(name.clone()), |part| {
            image.cost(context, part)
        })?;
    }
    Ok(image)
}

/// A call that makes the driver load a library into the current context.
pub fn use_library(call: &Call, raw: Raw) -> Outcome {
    call.forward_granted(Bytes::ZERO)?;
    match context::current(call) {
        Ok((session, context)) => {
            drop(session);
            bring(call, raw, context, None).map(drop)
        }
        // With no context it has loaded nothing.
        Err(Stop::Unaccounted) => Ok(()),
        Err(refusal) => Err(refusal),
    }
}

pub fn library_to_module(call: &Call, out: Ptr<Raw>, raw: Raw) -> Outcome {
    use_library(call, raw)?;
    session()?.objects().modules.libraries.insert(out.get()?, raw);
    Ok(())
}

/// The runtime looks up every variable, which tells us the globals of a module that we did not see.
pub fn get_global(call: &Call, size: Ptr<u64>, raw: Raw, name: Text) -> Outcome {
    let (mut session, context) = context::current(call)?;
    let raw = session.objects().modules.resolve(raw);
    drop(session);
    call.forward_granted(Bytes::ZERO)?;
    if let Image::Unseen = bring(call, raw, context, None)? {
        let cost = (Bytes(size.get().unwrap_or(0)), Bytes::ZERO, DeviceRuntime::None);
        take_part(call, raw, context, Part::Global(name.string()?), |_| cost)?;
    }
    Ok(())
}
