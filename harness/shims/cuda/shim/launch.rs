//! Kernels and their launches. Only a kernel's first launch in a context can take memory, so the
//! later ones take no lock.

use std::sync::Arc;

use tightfit_client::run;
use tightfit_cuda_abi::{
    FUNCTION_LOCAL_SIZE, Geometry, LaunchConfig, Ptr, Raw, STREAM_PER_THREAD, Text,
};
use tightfit_model::{Bytes, FrameSource, Handle, Kernel, Limit, Note, Query, Request};
use tightfit_protocol::ledger::kernel_key;

use crate::function::{check, identify};
use crate::hook::{Call, HookError, HookResult, on_gpu, stream_meant};
use crate::objects::unsettle;
use crate::state::{ContextInfo, CudaSession, FunctionInfo, Kernels, ModuleImage, session};
use crate::{
    architecture, block, context, device, driver, early_launches, launch_cache, module, uncharged,
};

impl Kernels {
    pub fn forget(&mut self, gone: impl Fn(&FunctionInfo) -> bool) {
        self.functions.retain(|_, function| !gone(function));
        self.settled.retain(|(_, raw), ()| self.functions.contains_key(raw));
        launch_cache::forget_all();
    }

    fn unsettle(&mut self) {
        self.settled.clear();
        self.changes += 1;
        launch_cache::forget_all();
    }

    pub fn learn(&mut self, raw: Raw, function: FunctionInfo) {
        let same = |old: &FunctionInfo| {
            (&old.name, old.module, old.context)
                == (&function.name, function.module, function.context)
        };
        if !self.functions.get(&raw).is_some_and(same)
            && self.functions.insert(raw, function).is_some()
        {
            self.unsettle();
        }
    }

    /// The library from which the program took a kernel of this name, if there is exactly one.
    pub fn library_of(&self, name: &str) -> Option<Raw> {
        let kernels =
            self.functions.values().filter(|it| it.context.is_none() && *it.name == *name);
        let mut libraries = kernels.map(|kernel| kernel.module);
        libraries.next().filter(|&first| libraries.all(|other| other == first))
    }

    /// The context that a `CUfunction` belongs to.
    pub fn context_of(&self, raw: Raw) -> Option<ContextInfo> {
        self.functions.get(&raw)?.context
    }
}

pub fn get_kernel(call: &Call, out: Ptr<Raw>, library: Raw, name: Text) -> HookResult {
    call.forward_granted(Bytes::ZERO)?;
    let kernel = FunctionInfo {
        name: name.string()?.into(),
        module: library,
        context: None,
        id: None,
        needs: None,
    };
    session()?.objects().kernels.learn(out.get()?, kernel);
    Ok(())
}

pub fn get_function(call: &Call, out: Ptr<Raw>, module: Raw, name: Text) -> HookResult {
    let (mut session, context) = context::current(call)?;
    let module = session.objects().modules.resolve(module);
    drop(session);
    hand_out(call, out, name.string()?.into(), module, context)
}

pub fn kernel_to_function(call: &Call, out: Ptr<Raw>, kernel: Raw) -> HookResult {
    let (_, context) = context::current(call)?;
    let kernel = identify(kernel, context)?;
    hand_out(call, out, kernel.name, kernel.module, context)
}

/// The driver loads a function's code when it hands out the handle.
fn hand_out(
    call: &Call,
    out: Ptr<Raw>,
    name: Arc<str>,
    module: Raw,
    context: ContextInfo,
) -> HookResult {
    module::charge_and_forward(call, module, context, Some(&name))?;
    let function = FunctionInfo { name, module, context: Some(context), id: None, needs: None };
    session()?.objects().kernels.learn(out.get()?, function);
    Ok(())
}

pub fn load_function(call: &Call, raw: Raw) -> HookResult {
    let (_, context) = context::current(call)?;
    let function = identify(raw, context)?;
    module::charge_code(call, function.module, context, Some(&function.name))?;
    Ok(call.forward_granted(Bytes::ZERO)?)
}

/// Describes a function to the rules the first time, and returns the model's handle for it.
fn describe(
    call: &Call,
    raw: Raw,
    function: &FunctionInfo,
    image: &ModuleImage,
    context: ContextInfo,
) -> HookResult<Handle> {
    if let Some(id) = function.id {
        return Ok(id);
    }
    let version = device::target(context.device).compute_capability;
    let read = image.code().and_then(|code| code.kernel(&function.name, version));
    let mut kernel = read.unwrap_or_else(|| Kernel {
        name: function.name.to_string(),
        cubin_frames: Vec::new(),
        frame: Bytes::ZERO,
        frame_source: FrameSource::Unknown,
        uses_heap: false,
    });
    if on_gpu() {
        let kernel_on = function.context.is_none().then_some(context.ordinal);
        let frame = driver::function_attribute(FUNCTION_LOCAL_SIZE, raw, kernel_on);
        let own = image.code().and_then(|code| code.nearest_entry(version)?.kernel(&function.name));
        let launched = own.and_then(|own| own.launched_frame).unwrap_or_default();
        (kernel.frame, kernel.frame_source) =
            (frame.or(Err(HookError::Unaccounted))?.max(launched), FrameSource::Host);
    }
    let mut session = session()?;
    let id = session.new_handle();
    session.tell(call.name, Request::DescribeKernel { id, kernel });
    session.objects().kernels.functions.entry(raw).and_modify(|function| function.id = Some(id));
    Ok(id)
}

/// What is needed to undo a growth of the stacks, if the driver refuses the launch.
pub struct Growth {
    context: ContextInfo,
    frame_before: Bytes,
    changes: u64,
}

fn watched() -> bool {
    run().is_some_and(|run| run.watches_requests() || run.has_triggers())
}

/// Charges the code, the stacks and the heap that the function needs in this context.
pub fn prepare(call: &Call, raw: Raw, context: ContextInfo) -> HookResult<Option<Growth>> {
    if !watched() && session()?.objects().kernels.settled.contains_key(&(context.id, raw)) {
        return Ok(None);
    }
    let function = identify(raw, context)?;
    let image = module::charge_code(call, function.module, context, Some(&function.name))?;
    let kernel = describe(call, raw, &function, &image, context)?;
    let site = tightfit_client::ApiCall { name: call.name, kernel: Some(&function.name) };
    let mut session = session()?;
    let version = device::target(context.device).compute_capability;
    if let Some(entry) = image.code().and_then(|code| code.entry_for(version)) {
        uncharged::of_kernel(call, &mut session, entry, kernel, context);
    }
    let frame_before = session.model().stack_limit(context.id).unwrap_or_default();
    let granted = session.request(site, Request::Launch { context: context.id, kernel });
    let grew = session.model().stack_limit(context.id) > Some(frame_before);
    let kernels = &mut session.objects().kernels;
    // A refusal drops the reservation, and the next launch of any kernel takes it again.
    if let Err(code) = granted {
        kernels.unsettle();
        return Err(code.into());
    }
    kernels.settled.insert((context.id, raw), ());
    kernels.changes += 1;
    unsettle(context.device);
    Ok(grew.then_some(Growth { context, frame_before, changes: kernels.changes }))
}

pub fn set_stack_limit(
    call: &Call,
    session: &mut CudaSession,
    context: ContextInfo,
    frame: Bytes,
) -> HookResult {
    session.objects().kernels.unsettle();
    Ok(session.request(call.name, Request::SetStackLimit { context: context.id, frame })?)
}

pub fn launch(call: &Call, function: Raw, stream: Raw, geometry: Geometry) -> HookResult {
    let stream = call.stream(stream);
    if launch_cache::contains(function, stream, geometry.threads()) {
        return Ok(call.forward_granted(Bytes::ZERO)?);
    }
    launch_by_the_rules(call, function, stream, geometry)
}

fn check_cooperative(call: &Call, raw: Raw, stream: Raw, geometry: Geometry) -> HookResult {
    let (_, context) = context::of_stream(call, call.stream(stream))?;
    block::check_launch(call, raw, context, geometry, true).map(drop)
}

fn check_cluster(call: &Call, raw: Raw, stream: Raw, amount: u64) -> HookResult {
    let (session, context) = context::of_stream(call, call.stream(stream))?;
    let knows_the_host = session.has_read(Query::ComputeCapability);
    drop(session);
    let (device, limit) = (context.device, Limit::Cluster);
    let target = device::target(device);
    // Libraries choose clusters, like shared memory, for the architecture that they read.
    if knows_the_host
        && amount > limit.on(target)
        && architecture::is_other_architecture(context.ordinal)
    {
        call.note(Note::HostArchitecture { target: target.compute_capability });
        return Ok(());
    }
    check(call, &identify(raw, context)?, Request::Check { device, limit, amount })
}

/// A launch whose blocks must all be resident at once.
pub fn cooperative(call: &Call, function: Raw, stream: Raw, geometry: Geometry) -> HookResult {
    check_cooperative(call, function, stream, geometry)?;
    launch(call, function, stream, geometry)
}

/// The launch attributes that a card's limits can refuse.
const COOPERATIVE: u32 = 2;
const CLUSTER: u32 = 4;

#[inline]
pub fn is_plain_and_settled(function: Raw, config: Ptr<LaunchConfig>, per_thread: bool) -> bool {
    config.get().is_ok_and(|config| {
        [COOPERATIVE, CLUSTER].into_iter().all(|which| config.attribute(which).is_none())
            && launch_cache::contains(
                function,
                stream_meant(config.stream, per_thread),
                config.geometry.threads(),
            )
    })
}

pub fn configured(call: &Call, function: Raw, config: LaunchConfig) -> HookResult {
    if config.attribute(COOPERATIVE).is_some_and(|value| value[0] != 0) {
        check_cooperative(call, function, config.stream, config.geometry)?;
    }
    if let Some([x, y, z, ..]) = config.attribute(CLUSTER) {
        check_cluster(call, function, config.stream, x.saturating_mul(y).saturating_mul(z).into())?;
    }
    launch(call, function, config.stream, config.geometry)
}

#[cold]
#[inline(never)]
fn launch_by_the_rules(call: &Call, raw: Raw, stream: Raw, geometry: Geometry) -> HookResult {
    if context::is_capturing(stream) {
        return Ok(call.forward_granted(Bytes::ZERO)?);
    }
    let (epoch, current) = (launch_cache::epoch(), driver::current_context());
    let (_, context) = context::of_stream(call, stream)?;
    let name = identify(raw, context)?.name;
    if early_launches::count(raw) {
        call.note(Note::EarlyLaunch { device: context.device, kernel: kernel_key(&name) });
    }
    let _ = call.kernel.set(name);
    let threads = block::check_launch(call, raw, context, geometry, false)?;
    let growth = prepare(call, raw, context)?;
    let status = call.forward_granted(Bytes::ZERO);
    if let (Err(_), Some(growth)) = (status, growth) {
        let mut session = session()?;
        // Undo the growth, unless another thread's launch has relied on it since.
        if session.objects().kernels.changes == growth.changes {
            session.note(call.name, Note::Withdrawn);
            set_stack_limit(call, &mut session, growth.context, growth.frame_before)?;
        }
    }
    status?;
    if !watched() {
        let mut session = session()?;
        let objects = session.objects();
        let is_bound = objects.kernels.context_of(raw) == Some(context)
            && stream <= STREAM_PER_THREAD
            || objects.contexts.streams.contains_key(&stream);
        objects.kernels.launch_cache.add(
            raw,
            stream,
            (!is_bound).then_some(current),
            threads,
            epoch,
        );
    }
    Ok(())
}
