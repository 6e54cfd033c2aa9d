//! The entry points that create, choose, query and destroy contexts.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_cuda_abi::{
    INVALID_CONTEXT, INVALID_VALUE, LARGEST_FRAME, LIMIT_STACK, Ordinal, Ptr, Raw, Status,
};
use tightfit_model::MAX_DEVICES;

use crate::context::{
    CONTEXTS, Context, ContextHandle, TOP, current, given, living, or_current, pop, push,
};
use crate::device::device;
use crate::{capture, initialised, lock, peer, queue, require, space, thread_order};

/// Each device's primary context, and how often it is retained.
static PRIMARIES: Mutex<[(ContextHandle, u32); MAX_DEVICES]> = Mutex::new([(None, 0); MAX_DEVICES]);

fn create(out: Ptr<ContextHandle>, flags: u32, ordinal: Ordinal) -> Status {
    device(ordinal)?;
    let context = Context::new(ordinal)?;
    out.set(Some(context))?;
    context.flags.store(flags, Relaxed);
    context.alive.store(true, Relaxed);
    push(context);
    Ok(())
}

fn end(context: &'static Context) {
    context.reset();
    capture::end_all_of(context);
    space::free_all_of(context);
    peer::forget(context);
}

fn synchronize(context: &Context) -> Status {
    capture::allows_waiting_for(context)?;
    queue::synchronize(context, "cuCtxSynchronize")
}

fn primary(ordinal: Ordinal, change: impl FnOnce(&'static Context, &mut u32) -> Status) -> Status {
    device(ordinal)?;
    let (context, retained) = &mut lock(&PRIMARIES)[ordinal as usize];
    let made = context.map_or_else(|| Context::new(ordinal), Ok)?;
    change(context.insert(made), retained)
}

exports! {
    after initialised;

    cuCtxCreate | cuCtxCreate_v2(out: Ptr<ContextHandle>, flags: u32, ordinal: Ordinal) {
        create(out, flags, ordinal)
    }

    cuCtxCreate_v3(out: Ptr<ContextHandle>, _: Raw, _: i32, flags: u32, ordinal: Ordinal) {
        create(out, flags, ordinal)
    }

    cuCtxCreate_v4(out: Ptr<ContextHandle>, _: Raw, flags: u32, ordinal: Ordinal) {
        create(out, flags, ordinal)
    }

    cuCtxDestroy | cuCtxDestroy_v2 | cuCtxDetach(context: Raw) {
        let context = living(Some(given(context)?.ok_or(INVALID_VALUE)?))?;
        let is_this = |other: ContextHandle| other.is_some_and(|other| ptr::eq(other, context));
        require(!is_this(lock(&PRIMARIES)[context.ordinal as usize].0), INVALID_CONTEXT)?;
        end(context);
        if is_this(TOP.get()) {
            pop();
        }
        Ok(())
    }

    cuDevicePrimaryCtxRetain(out: Ptr<ContextHandle>, ordinal: Ordinal) {
        primary(ordinal, |context, retained| {
            out.set(Some(context))?;
            *retained += 1;
            context.alive.store(true, Relaxed);
            Ok(())
        })
    }

    cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2(ordinal: Ordinal) {
        primary(ordinal, |context, retained| {
            *retained = retained.checked_sub(1).ok_or(INVALID_CONTEXT)?;
            if *retained == 0 {
                end(context);
            }
            Ok(())
        })
    }

    cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2(ordinal: Ordinal) {
        primary(ordinal, |context, _| {
            end(context);
            Ok(())
        })
    }

    cuDevicePrimaryCtxSetFlags | cuDevicePrimaryCtxSetFlags_v2(ordinal: Ordinal, flags: u32) {
        primary(ordinal, |context, _| {
            context.flags.store(flags, Relaxed);
            Ok(())
        })
    }

    cuDevicePrimaryCtxGetState(ordinal: Ordinal, flags: Ptr<u32>, active: Ptr<i32>) {
        primary(ordinal, |context, _| {
            flags.set(context.flags.load(Relaxed))?;
            active.set(context.alive.load(Relaxed).into())
        })
    }

    cuCtxGetCurrent(out: Ptr<ContextHandle>) {
        out.set(TOP.get())
    }

    cuCtxSetCurrent(context: Raw) {
        match given(context)? {
            Some(context) => {
                thread_order::wait_for_turn();
                TOP.set(Some(context));
            }
            None => _ = pop(),
        }
        Ok(())
    }

    cuCtxPushCurrent | cuCtxPushCurrent_v2(context: Raw) {
        push(given(context)?.ok_or(INVALID_VALUE)?);
        Ok(())
    }

    cuCtxPopCurrent | cuCtxPopCurrent_v2(out: Ptr<ContextHandle>) {
        out.offer(Some(pop().ok_or(INVALID_CONTEXT)?));
        Ok(())
    }

    cuCtxGetDevice(out: Ptr<Ordinal>) {
        out.set(current()?.ordinal)
    }

    // Numba 0.60 takes any `_v2` export for the old call, so the new argument can be garbage.
    cuCtxGetDevice_v2(out: Ptr<Ordinal>, context: Raw) {
        out.set(or_current(CONTEXTS.get(context))?.ordinal)
    }

    cuCtxSynchronize() {
        synchronize(current()?)
    }

    cuCtxSynchronize_v2(context: Raw) {
        synchronize(or_current(CONTEXTS.get(context))?)
    }

    cuCtxGetId(context: Raw, id: Ptr<usize>) {
        id.set(ptr::from_ref(or_current(given(context)?)?).addr())
    }

    cuCtxGetApiVersion(context: Raw, version: Ptr<u32>) {
        or_current(given(context)?)?;
        version.set(3020)
    }

    cuCtxGetFlags(flags: Ptr<u32>) {
        flags.set(current()?.flags.load(Relaxed))
    }

    cuCtxSetFlags(flags: u32) {
        current()?.flags.store(flags, Relaxed);
        Ok(())
    }

    cuCtxGetLimit(value: Ptr<usize>, which: u32) {
        value.set(current()?.limit(which)?.load(Relaxed))
    }

    cuCtxSetLimit(which: u32, value: usize) {
        let context = current()?;
        let limit = context.limit(which)?;
        require(context.fixed_limits.load(Relaxed) & 1 << which == 0, INVALID_VALUE)?;
        require(which != LIMIT_STACK || value <= LARGEST_FRAME, INVALID_VALUE)?;
        limit.store(value, Relaxed);
        Ok(())
    }

    cuCtxGetCacheConfig | cuCtxGetSharedMemConfig(config: Ptr<u32>) {
        current()?;
        config.set(0)
    }

    cuCtxGetStreamPriorityRange(least: Ptr<i32>, greatest: Ptr<i32>) {
        current()?;
        least.offer(0);
        greatest.offer(-5);
        Ok(())
    }
}
