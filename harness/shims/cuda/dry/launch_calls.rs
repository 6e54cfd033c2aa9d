//! The entry points that launch kernels, and the one that skips a library's call.

use std::sync::Arc;

use tightfit_cuda_abi::{Geometry, INVALID_VALUE, KernelNode, LaunchConfig, Ptr, Raw, Status};
use tightfit_model::occupancy::THREADS_PER_BLOCK;

use crate::context::current;
use crate::kernel_name::KernelName;
use crate::launch::{CALL, COOPERATIVE, SavedLaunch, skip};
use crate::stream::StreamId;
use crate::work::{LibraryCall, StreamWork};
use crate::{
    cannot_compute, code, compute, computes, graph, initialised, queue, require, single_thread,
};

/// `CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION`.
const CLUSTER: u32 = 4;

#[inline]
fn launch(node: KernelNode, stream: StreamId, is_cooperative: bool) -> Status {
    let (context, function) = (current()?, code::given(node.function)?);
    let Geometry { grid: [x, y, z], shared, .. } = node.geometry;
    let threads = node.geometry.threads();
    let grid = (1..1 << 31).contains(&x) && (1..1 << 16).contains(&y) && (1..1 << 16).contains(&z);
    require(grid && (1..=THREADS_PER_BLOCK).contains(&threads), INVALID_VALUE)?;
    require(shared <= function.most_dynamic_shared(), INVALID_VALUE)?;
    if !queue::is_in_use() && !stream.is_capturing() && !single_thread::applies(node.geometry) {
        context.has_run(function.code.runtime);
        return skip(function, &node, context);
    }
    let launch = SavedLaunch::new(node.into(), is_cooperative)?;
    if computes() {
        compute::check(&launch, context)?;
    }
    stream.submit(StreamWork::Kernel(launch))
}

#[inline]
fn configured(
    config: LaunchConfig,
    stream: StreamId,
    [function, arguments, extra]: [Raw; 3],
) -> Status {
    let node = KernelNode { function, geometry: config.geometry, arguments, extra };
    // The engine has no clusters, and a kernel that is launched in them would read wrong numbers.
    if computes()
        && config.attribute(CLUSTER).is_some_and(|size| size[..3].iter().any(|&it| it > 1))
    {
        let name = &code::given(function)?.name.text;
        let code = cannot_compute(CALL, name, "tightfit lacks clusters of blocks");
        current()?.fail(code);
        return Err(code);
    }
    launch(node, stream, config.attribute(COOPERATIVE).is_some_and(|value| value[0] != 0))
}

on_either_default! { |to_stream|
    cuLaunchKernel / cuLaunchKernel_ptsz
    (function: Raw, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared: u32, stream: Raw, arguments: Raw, extra: Raw) {
        let geometry = Geometry { grid: [x, y, z], block: [i, j, k], shared };
        launch(KernelNode { function, geometry, arguments, extra }, to_stream(stream), false)
    }

    cuLaunchCooperativeKernel / cuLaunchCooperativeKernel_ptsz
    (function: Raw, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared: u32, stream: Raw, arguments: Raw) {
        let geometry = Geometry { grid: [x, y, z], block: [i, j, k], shared };
        launch(KernelNode { function, geometry, arguments, extra: 0 }, to_stream(stream), true)
    }

    cuLaunchKernelEx / cuLaunchKernelEx_ptsz
    (config: Ptr<LaunchConfig>, function: Raw, arguments: Raw, extra: Raw) {
        configured(config.get()?, to_stream(config.get()?.stream), [function, arguments, extra])
    }
}

// The libraries' stand-ins call this in place of computing.
exports! {
    after initialised;

    tightfit_skip_call(call: Ptr<&'static str>, words: Ptr<Raw>, count: usize, stream: Raw) {
        let (call, words) = (call.get()?, graph::handles(words, count)?);
        if computes() {
            let code = cannot_compute(call, call, "tightfit's stand-ins for NVIDIA's libraries compute nothing");
            current()?.fail(code);
            return Err(code);
        }
        let call = LibraryCall { name: KernelName::of(call)?, call, words };
        StreamId::legacy(stream).submit(StreamWork::Library(Arc::new(call)))
    }
}
