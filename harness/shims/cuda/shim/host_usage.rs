//! On a GPU, samples what the host's card really holds, to compare with what the rules predict.
//!
//! CUDA reports only the whole card's use. So we count from just after the first context is made,
//! and assume that it costs what the rules say. Other users of the card blur the figure.

use tightfit_cuda_abi::{Code, Ptr, Raw, attribute};
use tightfit_model::{Bytes, Device, DeviceIndex, Kind, Note};

use crate::hook::{Call, on_gpu};
use crate::state::{ContextInfo, CudaSession, UsageSample, session};
use crate::{device, driver};

/// What is free on the current context's card, and what is used.
pub fn host_memory() -> Result<(Bytes, Bytes), Code> {
    let (mut free, mut total) = (0, 0);
    driver::cuMemGetInfo_v2((&mut free).into(), (&mut total).into())?;
    Ok((Bytes(free), Bytes(total) - Bytes(free)))
}

fn modelled(session: &mut CudaSession, device: DeviceIndex, host: &Device) -> Bytes {
    let contexts = session.objects().contexts.living.values();
    let here: Vec<_> = contexts.filter(|context| context.device == device).copied().collect();
    let limits = here.iter().filter_map(|context| session.model().stack_limit(context.id));
    let usage = session.model().usage(device);
    usage.total() - usage[Kind::Stacks] + limits.map(|frame| host.stacks(frame)).sum()
}

pub fn start(raw: Raw, context: ContextInfo) {
    let start = || {
        driver::cuCtxPushCurrent_v2(raw)?;
        let memory = host_memory();
        driver::cuCtxPopCurrent_v2(Ptr::from(&mut 0))?;
        let host = Device {
            sm_count: driver::host_attribute(attribute::SM_COUNT, context.ordinal)?,
            threads_per_sm: driver::host_attribute(attribute::THREADS_PER_SM, context.ordinal)?,
            ..device::target(context.device).clone()
        };
        let mut session = session()?;
        let start = (memory?.1, modelled(&mut session, context.device, &host));
        let card = UsageSample { host, start, peak: Bytes::ZERO };
        session.objects().samples.entry(context.device).or_insert(card);
        Ok::<_, Code>(())
    };
    if on_gpu() {
        let _ = start();
    }
}

/// Call it only after an allocation or a synchronisation has succeeded. Then no graph capture
/// forbids our query, because it would have forbidden that call too.
pub fn sample(call: &Call, mut session: CudaSession, context: ContextInfo) {
    let total = session.model().usage(context.device).total();
    let objects = session.objects();
    let Some(card) = objects.samples.get_mut(&context.device).filter(|card| total > card.peak)
    else {
        return;
    };
    card.peak = total;
    let (host, (real_before, modelled_before)) = (card.host.clone(), card.start);
    let modelled = modelled(&mut session, context.device, &host);
    let on_this_card: Vec<_> = session
        .objects()
        .contexts
        .living
        .iter()
        .filter_map(|(&raw, other)| (other.device == context.device).then_some(raw))
        .collect();
    drop(session);
    if on_this_card.contains(&driver::current_context())
        && let Ok((_, used)) = host_memory()
    {
        let real = used + modelled_before - real_before;
        call.note(Note::RealUse { device: context.device, real, modelled });
    }
}
