//! Executable graphs. A launch does the nodes' work one after another, never side by side.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tightfit_cuda_abi::{
    Code, CopyShape, FillShape, INVALID_VALUE, KernelNode, KernelNode2, Ordinal, Ptr, Raw, Status,
};

use crate::context::current;
use crate::device::device;
use crate::graph;
use crate::nodes::HostNode;
use crate::stream::StreamId;
use crate::transfer::Transfer;
use crate::work::StreamWork;
use crate::{initialised, lacking, lock, new_handle, require};

const UPDATE_FAILURE: Code = 910;
/// `CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED`.
const TOPOLOGY_CHANGED: u32 = 2;

/// The graph's work in order, with child graphs expanded. Each step has the node that it came from.
type Steps = Vec<(Raw, StreamWork)>;

static EXECUTABLES: Mutex<BTreeMap<Raw, Steps>> = Mutex::new(BTreeMap::new());

fn steps(graph: Raw) -> Result<Steps, Code> {
    let mut found = Vec::new();
    for (handle, node) in graph::in_order(graph)? {
        match node.work {
            StreamWork::Child(child) => found.extend(steps(child)?),
            work => found.push((handle, work)),
        }
    }
    Ok(found)
}

fn with_steps<T>(executable: Raw, visit: impl FnOnce(&mut Steps) -> T) -> Result<T, Code> {
    lock(&EXECUTABLES).get_mut(&executable).map(visit).ok_or(INVALID_VALUE)
}

fn change(executable: Raw, node: Raw, work: StreamWork) -> Status {
    with_steps(executable, |steps| {
        steps.iter_mut().find(|step| step.0 == node).ok_or(INVALID_VALUE)?.1.replace(work)
    })?
}

fn update(executable: Raw, graph: Raw, result: Ptr<u32>) -> Status {
    let (new, kind) = (steps(graph)?, |step: &(Raw, StreamWork)| step.1.node_type());
    with_steps(executable, |old| {
        let is_alike = old.iter().map(kind).eq(new.iter().map(kind));
        result.offer(if is_alike { 0 } else { TOPOLOGY_CHANGED });
        require(is_alike, UPDATE_FAILURE)?;
        for ((_, work), (_, new_work)) in old.iter_mut().zip(new) {
            *work = new_work;
        }
        Ok(())
    })?
}

on_either_default! { |to_stream|
    cuGraphLaunch / cuGraphLaunch_ptsz(executable: Raw, stream: Raw) {
        if to_stream(stream).is_capturing() {
            return Err(lacking("cuGraphLaunch", "cuGraphLaunch during a capture"));
        }
        for (_, work) in with_steps(executable, |steps| steps.clone())? {
            to_stream(stream).submit(work)?;
        }
        Ok(())
    }
}

exports! {
    after initialised;

    cuGraphInstantiate | cuGraphInstantiate_v2 | cuGraphInstantiateWithFlags
    | cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz(out: Ptr<Raw>, graph: Raw) {
        current()?;
        let (executable, steps) = (new_handle(), steps(graph)?);
        lock(&EXECUTABLES).insert(executable, steps);
        out.set(executable)
    }

    cuGraphExecUpdate(executable: Raw, graph: Raw, _: Raw, result: Ptr<u32>) {
        update(executable, graph, result)
    }

    // The result is the first field of the struct.
    cuGraphExecUpdate_v2(executable: Raw, graph: Raw, result: Ptr<u32>) {
        update(executable, graph, result)
    }

    cuGraphExecMemcpyNodeSetParams(executable: Raw, node: Raw, shape: Ptr<CopyShape>) {
        change(executable, node, StreamWork::Transfer(copy!(shape.get()?)?))
    }

    cuGraphExecMemsetNodeSetParams(executable: Raw, node: Raw, shape: Ptr<FillShape>) {
        change(executable, node, StreamWork::Transfer(Transfer::fill(shape.get()?)?))
    }

    cuGraphExecHostNodeSetParams(executable: Raw, node: Raw, host: Ptr<HostNode>) {
        change(executable, node, StreamWork::host(host.get()?)?)
    }

    cuGraphExecKernelNodeSetParams(executable: Raw, node: Raw, kernel: Ptr<KernelNode>) {
        change(executable, node, StreamWork::kernel(kernel.get()?)?)
    }

    cuGraphExecKernelNodeSetParams_v2(executable: Raw, node: Raw, kernel: Ptr<KernelNode2>) {
        change(executable, node, StreamWork::kernel(kernel.get()?)?)
    }

    cuGraphExecChildGraphNodeSetParams(executable: Raw, node: Raw, child: Raw) {
        change(executable, node, StreamWork::Child(graph::copy(child)?))
    }

    cuGraphExecNodeSetParams(executable: Raw, node: Raw, any: Ptr<tightfit_cuda_abi::AnyNode>) {
        change(executable, node, StreamWork::any(any, "cuGraphExecNodeSetParams")?)
    }

    cuGraphUpload | cuGraphUpload_ptsz | cuGraphExecEventRecordNodeSetEvent
    | cuGraphExecEventWaitNodeSetEvent(executable: Raw) {
        with_steps(executable, |_| ())
    }

    cuGraphExecDestroy(executable: Raw) {
        lock(&EXECUTABLES).remove(&executable).map(drop).ok_or(INVALID_VALUE)
    }

    cuDeviceGraphMemTrim | cuDeviceSetGraphMemAttribute(ordinal: Ordinal) {
        device(ordinal).map(drop)
    }

    // The shim replaces this answer with the model's.
    cuDeviceGetGraphMemAttribute(ordinal: Ordinal, which: u32, out: Ptr<u64>) {
        device(ordinal)?;
        require(which < 4, INVALID_VALUE)?;
        out.set(0)
    }
}
