//! The size of a kernel's blocks: what its code allows, and how many of them the target runs at
//! once.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_cuda_abi::{FUNCTION_STATIC_SHARED, Geometry, Ptr, Raw, SharedSizer, attribute};
use tightfit_model::occupancy::BlockNeeds;
use tightfit_model::{Bytes, Note, Query, Request};

use crate::function::{check, identify};
use crate::hook::{Call, HookResult, is_spoofing, on_gpu};
use crate::state::{BlockNeedsList, ContextInfo, FunctionInfo, session};
use crate::{architecture, context, device, driver, module};

/// Set after the first occupancy query on the dry driver. Its answers are already the target's, so
/// later queries skip the hook.
static HAS_READ_DRY: AtomicBool = AtomicBool::new(false);

/// The kernel's limits on its blocks. There are none on a card of another architecture, because the
/// program sizes its blocks for the code that runs there, and not for the target's code.
fn needs(
    call: &Call,
    raw: Raw,
    function: &FunctionInfo,
    context: ContextInfo,
) -> HookResult<BlockNeedsList> {
    if architecture::is_other_architecture(context.ordinal) {
        return Ok([].into());
    }
    if let Some(known) = &function.needs {
        return Ok(known.clone());
    }
    let image = module::charge_code(call, function.module, context, Some(&function.name))?;
    let needs: BlockNeedsList =
        image.code().map(|it| it.block_needs(&function.name)).unwrap_or_default().into();
    if let Some(function) = session()?.objects().kernels.functions.get_mut(&raw) {
        function.needs = Some(needs.clone());
    }
    Ok(needs)
}

/// A block's static and dynamic shared memory.
fn shared(raw: Raw, function: &FunctionInfo, context: ContextInfo, dynamic: u64) -> Bytes {
    let kernel_on = function.context.is_none().then_some(context.ordinal);
    let fixed = driver::function_attribute(FUNCTION_STATIC_SHARED, raw, kernel_on);
    let shared = fixed.unwrap_or_default() + Bytes(dynamic);
    match architecture::is_other_architecture(context.ordinal) {
        true => shared.min(device::target(context.device).shared_memory),
        false => shared,
    }
}

/// Checks a launch's blocks against the rules. Returns a number of threads up to which later
/// launches need no check, unless they are cooperative.
pub fn check_launch(
    call: &Call,
    raw: Raw,
    context: ContextInfo,
    geometry: Geometry,
    is_cooperative: bool,
) -> HookResult<u32> {
    let (function, threads) = (identify(raw, context)?, geometry.threads());
    let needs = needs(call, raw, &function, context)?;
    let on_any_card = needs.iter().map(|(_, it)| it.most_threads()).min().unwrap_or(u32::MAX);
    if threads <= on_any_card && !is_cooperative {
        return Ok(on_any_card);
    }
    let blocks = geometry.grid.map(u64::from).into_iter().fold(1, u64::saturating_mul);
    let request = Request::CheckLaunch {
        device: context.device,
        needs: needs.to_vec(),
        threads,
        shared: shared(raw, &function, context, geometry.shared.into()),
        resident: if is_cooperative { blocks } else { 0 },
    };
    check(call, &function, request)?;
    Ok(threads)
}

#[inline]
pub fn occupancy_is_the_targets() -> bool {
    HAS_READ_DRY.load(Relaxed)
}

/// Forwards an occupancy query. On a GPU, it also returns how many such blocks an SM of the target
/// runs.
fn on_the_target(
    call: &Call,
    raw: Raw,
    block: impl FnOnce() -> HookResult<(i32, u64)>,
) -> HookResult<Option<(ContextInfo, i32)>> {
    call.forward()?;
    call.note(Note::Read { query: Query::SmCount });
    HAS_READ_DRY.store(!on_gpu(), Relaxed);
    if !on_gpu() || !is_spoofing() {
        return Ok(None);
    }
    let ((threads, dynamic), (_, context)) = (block()?, context::current(call)?);
    let (function, target) = (identify(raw, context)?, device::target(context.device));
    let all = needs(call, raw, &function, context)?;
    let needs = BlockNeeds::choose(&all, target.compute_capability);
    let shared = shared(raw, &function, context, dynamic);
    Ok(Some((context, target.blocks_per_sm(needs, threads as u32, shared) as i32)))
}

/// A grid that is sized from the answer must fit both cards, so the smaller answer is given.
pub fn active_blocks(
    call: &Call,
    blocks: Ptr<i32>,
    raw: Raw,
    threads: i32,
    shared: u64,
) -> HookResult {
    if let Some((_, most)) = on_the_target(call, raw, || Ok((threads, shared)))? {
        blocks.set(blocks.get()?.min(most))?;
    }
    Ok(())
}

pub fn suggest_grid(
    call: &Call,
    [grid, block]: [Ptr<i32>; 2],
    raw: Raw,
    sizer: SharedSizer,
    shared: u64,
) -> HookResult {
    let chosen =
        || Ok(block.get().map(|threads| (threads, sizer.map_or(shared, |it| it(threads))))?);
    if let Some((context, most)) = on_the_target(call, raw, chosen)? {
        let on_host = driver::host_attribute(attribute::SM_COUNT, context.ordinal)?.max(1) as i32;
        let sms = on_host.min(device::target(context.device).sm_count as i32);
        grid.set((grid.get()? / on_host).min(most) * sms)?;
    }
    Ok(())
}
