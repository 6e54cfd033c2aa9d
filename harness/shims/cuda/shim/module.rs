//! Modules and libraries. A module's globals are taken when it loads, and a library's at its first
//! use in a context. Each kernel's code follows when that kernel is first wanted.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use tightfit_client::device_code;
use tightfit_cuda_abi::{Code, NO_BINARY_FOR_GPU, Ptr, Raw, Text, loads_eagerly};
use tightfit_model::module_code::{Entry, ModuleCode, Reach, Storage, Version};
use tightfit_model::{
    Bytes, Capability, ComputeCapability, DeviceRuntime, Handle, Note, Query, Request,
};

use crate::hook::{Call, HookError, HookResult, on_gpu};
use crate::objects::take;
use crate::state::{
    ContextInfo, CudaSession, ImagePointer, ModuleImage, ModuleInfo, ModulePart, Modules, session,
};
use crate::{context, device, driver, version};

/// `CU_LIBRARY_BINARY_IS_PRESERVED`.
const IMAGE_IS_KEPT: u32 = 1;

thread_local! {
    // This has no destructor, because programs load code as they exit.
    static LOADING: ManuallyDrop<RefCell<Option<Arc<ModuleCode>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
}

/// The dry driver takes the image from here, so that it is read once.
pub fn being_loaded() -> Option<Arc<ModuleCode>> {
    LOADING.with(|loading| loading.take())
}

impl ImagePointer {
    /// Whether the image is built into the program. An image on the heap may have been compiled for
    /// the card, and NVIDIA's libraries choose among their images by the card.
    pub fn is_built_in(self) -> bool {
        let is_vendors =
            |file: &str| ["libcu", "libnv", "libnccl"].iter().any(|it| file.starts_with(it));
        tightfit_client::file_holding(self.0 as usize).is_some_and(|file| !is_vendors(&file))
    }

    pub fn read(self) -> ModuleImage {
        // SAFETY: the program passed this as an image, or promised to keep it.
        ModuleImage::of(unsafe { device_code::describe(self.0) })
    }

    pub fn read_unless_kept(
        self,
        options: Ptr<u32>,
        values: Ptr<usize>,
        count: u32,
    ) -> ModuleImage {
        // SAFETY: both arrays have `count` elements.
        let mut pairs = unsafe { options.each(count as usize).zip(values.each(count as usize)) };
        let kept = pairs.any(|(option, value)| {
            option.get() == Ok(IMAGE_IS_KEPT) && value.get().is_ok_and(|value| value != 0)
        });
        if kept && on_gpu() { ModuleImage::Deferred(self) } else { self.read() }
    }
}

impl ModuleImage {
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

    /// What this part of the module takes, for each of the image's entries.
    fn versions(&self, part: &ModulePart, is_library: bool) -> Vec<Version> {
        let version = |entry: &Entry| {
            let waiting =
                entry.kernels.iter().map(|kernel| kernel.code).filter(|_| !loads_eagerly());
            match part {
                ModulePart::Base => Version {
                    globals: entry.globals_size,
                    code: entry.code - waiting.sum(),
                    // With lazy loading, a library takes the device runtime when a kernel needs it.
                    runtime: if is_library && !loads_eagerly() {
                        DeviceRuntime::None
                    } else {
                        entry.runtime
                    },
                    constants: entry.constants,
                    static_shared: entry
                        .kernels
                        .iter()
                        .map(|it| it.static_shared_memory)
                        .max()
                        .unwrap_or_default(),
                    ..entry.version()
                },
                ModulePart::Kernel(name) if !loads_eagerly() => Version {
                    code: entry.kernel(name).map_or(Bytes::ZERO, |it| it.code),
                    runtime: entry.kernel(name).map_or(DeviceRuntime::None, |it| it.runtime),
                    ..entry.version()
                },
                _ => entry.version(),
            }
        };
        self.code().iter().flat_map(|code| &code.entries).map(version).collect()
    }

    /// What the image needs from the driver and the card, other than memory.
    fn needs(&self, ContextInfo { device, .. }: ContextInfo) -> Vec<Request> {
        let Some(code) = self.code() else { return Vec::new() };
        let mut needs = Vec::from_iter(version::need_of(code, device));
        let entry = code.entry_for(device::target(device).compute_capability);
        if entry.is_some_and(|entry| entry.globals.iter().any(|it| it.storage == Storage::Managed))
        {
            needs.push(Request::Need {
                device,
                capability: Capability::Managed,
                size: Bytes::ZERO,
            });
        }
        needs
    }

    fn entry_for(&self, card: ComputeCapability) -> Option<&Entry> {
        self.code()?.entry_for(card)
    }

    /// Call it after a refusal. A program that read the host's architecture may have chosen this
    /// image for it, and may have another image for the target.
    fn note_if_chosen_for_host(
        &self,
        call: &Call,
        code: Code,
        architecture_read: Option<ComputeCapability>,
    ) {
        if code == NO_BINARY_FOR_GPU
            && let Some(host) = architecture_read
                .filter(|&architecture_read| self.entry_for(architecture_read).is_some())
        {
            call.note(Note::ChoseForHost { host });
        }
    }

    /// Notes what the charge for this image leaves out.
    fn note_gaps(&self, call: &Call) {
        match self {
            Self::Read(code) if code.incomplete => call.note(Note::PartlyReadModule),
            Self::Unreadable => call.note(Note::UnreadModule),
            Self::Unseen => call.note(Note::UnseenModule),
            _ => {}
        }
    }
}

impl ModuleInfo {
    fn request(
        &self,
        context: ContextInfo,
        id: Handle,
        part: &ModulePart,
        architecture_read: Option<ComputeCapability>,
    ) -> Request {
        // An entry that could not be read may be the target's.
        let unread =
            self.image.code().is_some_and(|code| code.incomplete).then(ComputeCapability::default);
        // Code such as `sm_90a` runs on no later card, so the program must have chosen it for this
        // one.
        let is_special = |&architecture_read: &_| {
            self.image.entry_for(architecture_read).is_some_and(|it| it.reach != Reach::Portable)
        };
        let made_for = unread.or(architecture_read
            .filter(|architecture_read| !self.is_built_in || is_special(architecture_read)));
        Request::LoadCode {
            context: context.id,
            id,
            versions: self.image.versions(part, self.context.is_none()),
            made_for,
        }
    }
}

/// The compute capability that the program has been told, if it has asked.
fn architecture_read(context: ContextInfo) -> Result<Option<ComputeCapability>, Code> {
    if !session()?.has_read(Query::ComputeCapability) {
        return Ok(None);
    }
    driver::host_architecture(context.ordinal).map(Some)
}

impl Modules {
    pub fn forget_context(&mut self, context: ContextInfo) {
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

fn remove(call: &Call, session: &mut CudaSession, raw: Raw, module: Option<ModuleInfo>) {
    let objects = session.objects();
    objects.modules.libraries.retain(|&alias, &mut library| alias != raw && library != raw);
    objects.kernels.forget(|function| function.module == raw || function.module == 0);
    for id in module.into_iter().flat_map(|module| module.loaded.into_values()) {
        session.tell(call.name, Request::Free { id });
    }
}

fn insert(call: &Call, session: &mut CudaSession, raw: Raw, module: ModuleInfo) {
    let modules = &mut session.objects().modules;
    let was_alias = modules.libraries.contains_key(&raw);
    // The driver reused the handle, so the old module has gone.
    let old = modules.known.insert(raw, module);
    if old.is_some() || was_alias {
        remove(call, session, raw, old);
    }
}

pub fn load(call: &Call, out: Ptr<Raw>, image: ModuleImage, is_built_in: bool) -> HookResult {
    image.offer_to_dry_driver();
    let (_, context) = context::current(call)?;
    let mut module =
        ModuleInfo { image: image.clone(), is_built_in, context: Some(context), loaded: [].into() };
    let architecture_read = architecture_read(context)?;
    for need in image.needs(context) {
        session()?.request_in_passing(call.site(), need)?;
    }
    let taken = take(call, session()?, |id| {
        module.request(context, id, &ModulePart::Base, architecture_read)
    });
    if let Err(HookError::Code(code)) = taken {
        image.note_if_chosen_for_host(call, code, architecture_read);
    }
    let (mut session, id) = taken?;
    module.loaded.insert((context.id, ModulePart::Base), id);
    insert(call, &mut session, out.get()?, module);
    drop(session);
    image.note_gaps(call);
    Ok(())
}

pub fn load_library(
    call: &Call,
    out: Ptr<Raw>,
    image: ModuleImage,
    is_built_in: bool,
) -> HookResult {
    image.offer_to_dry_driver();
    call.forward_granted(Bytes::ZERO)?;
    let (raw, module) =
        (out.get()?, ModuleInfo { image, is_built_in, context: None, loaded: [].into() });
    let mut session = session()?;
    insert(call, &mut session, raw, module);
    let contexts: Vec<_> = session.objects().contexts.living.values().copied().collect();
    drop(session);
    for context in contexts {
        if let Err(stop) = load_eagerly(call, raw, context) {
            let _ = driver::cuLibraryUnload(raw);
            out.offer(0);
            let mut session = self::session()?;
            let module = session.objects().modules.known.remove(&raw);
            remove(call, &mut session, raw, module);
            return Err(stop);
        }
    }
    Ok(())
}

/// A library with no code for the device fails only when it is used.
fn load_eagerly(call: &Call, raw: Raw, context: ContextInfo) -> HookResult {
    let target = device::target(context.device).compute_capability;
    if loads_eagerly()
        && image(raw, context)?.code().is_none_or(|it| it.entry_for(target).is_some())
    {
        charge_code(call, raw, context, None)?;
    }
    Ok(())
}

pub fn load_eager_libraries(call: &Call, context: ContextInfo) -> HookResult {
    let mut session = session()?;
    let known = session.objects().modules.known.iter();
    let mut libraries: Vec<_> =
        known.filter(|(_, module)| module.context.is_none()).map(|(&raw, _)| raw).collect();
    drop(session);
    libraries.sort_unstable();
    for raw in libraries {
        load_eagerly(call, raw, context)?;
    }
    Ok(())
}

pub fn unload(call: &Call, raw: Raw) -> HookResult {
    let module = session()?.objects().modules.known.remove(&raw);
    let status = call.forward();
    let mut session = session()?;
    if status.is_ok() {
        remove(call, &mut session, raw, module);
    } else if let Some(module) = module {
        session.objects().modules.known.insert(raw, module);
    }
    Ok(status?)
}

/// A module's image, read if it has not been yet.
fn image(raw: Raw, context: ContextInfo) -> Result<ModuleImage, Code> {
    let unseen = || ModuleInfo {
        image: ModuleImage::Unseen,
        is_built_in: false,
        context: Some(context),
        loaded: [].into(),
    };
    let image = session()?.objects().modules.known.entry(raw).or_insert_with(unseen).image.clone();
    let ModuleImage::Deferred(data) = image else { return Ok(image) };
    let image = data.read();
    session()?.objects().modules.known.entry(raw).and_modify(|module| module.image = image.clone());
    Ok(image)
}

/// Charges a part of a module, unless the context already has it. Returns whether it was new.
fn take_part(
    call: &Call,
    raw: Raw,
    context: ContextInfo,
    part: ModulePart,
    request: impl FnOnce(&ModuleInfo, Handle, &ModulePart) -> Request,
) -> Result<bool, Code> {
    let (mut session, key) = (session()?, (context.id, part));
    let id = session.new_handle();
    let module = session.objects().modules.known.get(&raw);
    let Some(module) = module.filter(|module| !module.loaded.contains_key(&key)) else {
        return Ok(false);
    };
    let needs = if key.1 == ModulePart::Base { module.image.needs(context) } else { Vec::new() };
    let request = request(module, id, &key.1);
    for need in needs {
        session.request_in_passing(call.site(), need)?;
    }
    session.request_in_passing(call.site(), request)?;
    if let Some(module) = session.objects().modules.known.get_mut(&raw) {
        module.loaded.insert(key, id);
    }
    Ok(true)
}

/// Charges whatever the context has not yet loaded of a module, and of one of its kernels.
pub fn charge_code(
    call: &Call,
    raw: Raw,
    context: ContextInfo,
    kernel: Option<&Arc<str>>,
) -> HookResult<ModuleImage> {
    let (image, architecture_read) = (image(raw, context)?, architecture_read(context)?);
    let request = |module: &ModuleInfo, id, part: &ModulePart| {
        module.request(context, id, part, architecture_read)
    };
    match take_part(call, raw, context, ModulePart::Base, request) {
        Ok(true) => image.note_gaps(call),
        Ok(false) => {}
        Err(code) => {
            image.note_if_chosen_for_host(call, code, architecture_read);
            return Err(code.into());
        }
    }
    if let Some(name) = kernel.filter(|_| image.code().is_some()) {
        take_part(call, raw, context, ModulePart::Kernel(name.clone()), request)?;
    }
    Ok(image)
}

/// Forwards a call that loads code. The rules are asked first, unless the handle is new to us.
pub fn charge_and_forward(
    call: &Call,
    raw: Raw,
    context: ContextInfo,
    kernel: Option<&Arc<str>>,
) -> HookResult<ModuleImage> {
    if !session()?.objects().modules.known.contains_key(&raw) {
        call.forward_granted(Bytes::ZERO)?;
    }
    let image = charge_code(call, raw, context, kernel)?;
    call.forward_granted(Bytes::ZERO)?;
    Ok(image)
}

/// A call that makes the driver load a library into the current context.
pub fn use_library(call: &Call, raw: Raw) -> HookResult {
    match context::current(call).map(|(_, context)| context) {
        Ok(context) => charge_and_forward(call, raw, context, None).map(drop),
        // With no current context, the driver loads nothing.
        Err(HookError::Unaccounted) => Ok(call.forward_granted(Bytes::ZERO)?),
        Err(refusal) => Err(refusal),
    }
}

pub fn library_to_module(call: &Call, out: Ptr<Raw>, raw: Raw) -> HookResult {
    use_library(call, raw)?;
    session()?.objects().modules.libraries.insert(out.get()?, raw);
    Ok(())
}

/// The runtime looks up every variable, which tells us the globals of a module that we did not see.
pub fn get_global(call: &Call, size: Ptr<u64>, raw: Raw, name: Text) -> HookResult {
    let (mut session, context) = context::current(call)?;
    let raw = session.objects().modules.resolve(raw);
    drop(session);
    if let ModuleImage::Unseen = charge_and_forward(call, raw, context, None)? {
        let (globals, code, runtime) =
            (Bytes(size.get().unwrap_or(0)), Bytes::ZERO, DeviceRuntime::None);
        take_part(call, raw, context, ModulePart::Global(name.string()?), |_, id, _| {
            Request::LoadModule { context: context.id, id, globals, code, runtime }
        })?;
    }
    Ok(())
}
