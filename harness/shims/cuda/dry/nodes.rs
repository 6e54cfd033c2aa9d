//! What the nodes of a graph do: adding one of each kind, reading it, and changing it.

use std::sync::Arc;

use tightfit_cuda_abi::{
    Address, AllocationNode, AnyNode, Code, CopyShape, FillShape, INVALID_VALUE, KernelNode,
    KernelNode2, NODE_ALLOCATE, NODE_FREE, NODE_GRAPH, NODE_KERNEL, Ptr, Raw, Status,
};

use crate::device::device;
use crate::graph::{self, handles, with_node};
use crate::launch::{COOPERATIVE, SavedLaunch};
use crate::space::{self, RegionKind};
use crate::transfer::Transfer;
use crate::work::{HostFunction, StreamWork};
use crate::{initialised, lacking, require};

const NODE_EMPTY: u32 = 5;

/// `CUDA_HOST_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostNode {
    function: Option<HostFunction>,
    data: Raw,
}

/// `CUDA_MEMCPY_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
struct CopyNode {
    flags_and_context: [usize; 2],
    shape: CopyShape,
}

impl StreamWork {
    pub fn host(HostNode { function, data }: HostNode) -> Result<Self, Code> {
        Ok(Self::Host(function.ok_or(INVALID_VALUE)?, data))
    }

    pub fn kernel(node: impl Into<KernelNode2>) -> Result<Self, Code> {
        SavedLaunch::new(node.into(), false).map(Self::Kernel)
    }

    /// From a `CUgraphNodeParams`. A new allocation's address is written back.
    pub fn any(any: Ptr<AnyNode>, call: &'static str) -> Result<Self, Code> {
        /// # Safety
        /// `T` is the start of the member that the node's type chooses.
        unsafe fn member<T: Copy + 'static>(any: Ptr<AnyNode>) -> Result<T, Code> {
            // SAFETY: the caller's promise.
            Ok(unsafe { any.cast::<AnyNode<T>>() }.get()?.member)
        }
        // SAFETY: each type is the member's in `cuda.h`. A copy's shape follows its flags and
        // context.
        unsafe {
            Ok(match any.get()?.kind {
                NODE_KERNEL => Self::kernel(member::<KernelNode2>(any)?)?,
                1 => Self::Transfer(Transfer::copy(member::<CopyNode>(any)?.shape)?),
                2 => Self::Transfer(Transfer::fill(member(any)?)?),
                3 => Self::host(member(any)?)?,
                NODE_GRAPH => Self::Child(graph::copy(member(any)?)?),
                kind @ NODE_EMPTY..=7 => Self::Nothing(kind),
                NODE_ALLOCATE => {
                    let whole = any.cast::<AnyNode<AllocationNode>>();
                    let mut node = whole.get()?;
                    node.member = placed(node.member)?;
                    whole.set(node)?;
                    Self::Allocate(node.member)
                }
                NODE_FREE => Self::Free(member(any)?),
                kind => return Err(lacking(call, &format!("{call} for a node of type {kind}"))),
            })
        }
    }

    /// The work's `CUgraphNodeType`.
    pub fn node_type(&self) -> u32 {
        match self {
            Self::Kernel(_) => NODE_KERNEL,
            Self::Transfer(transfer) => transfer.node_type(),
            Self::Host(..) | Self::Callback(..) => 3,
            Self::Wait(_) => 12,
            Self::Child(_) => NODE_GRAPH,
            Self::Allocate(_) => NODE_ALLOCATE,
            Self::Free(_) => NODE_FREE,
            Self::Nothing(kind) => *kind,
            // A library call has no kernel that the program could ask about, so it shows as empty.
            Self::Library(_) => NODE_EMPTY,
        }
    }

    pub fn replace(&mut self, work: Self) -> Status {
        require(self.node_type() == work.node_type(), INVALID_VALUE)?;
        *self = match (&*self, work) {
            // The node stays cooperative when its parameters change.
            (Self::Kernel(old), Self::Kernel(new)) => {
                Self::Kernel(SavedLaunch::new(new.node, old.is_cooperative)?)
            }
            (_, work) => work,
        };
        Ok(())
    }
}

fn add(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, work: StreamWork) -> Status {
    out.set(graph::add(graph, handles(after, count)?, work)?)
}

fn placed(allocation: AllocationNode) -> Result<AllocationNode, Code> {
    let mut placed = allocation;
    device(allocation.pool.placement.location.id)?;
    placed.address = space::take(allocation.size, RegionKind::Fixed, None)?;
    Ok(placed)
}

fn work(node: Raw) -> Result<StreamWork, Code> {
    with_node(node, |node| node.work.clone())
}

fn change(node: Raw, work: StreamWork) -> Status {
    with_node(node, |node| node.work.replace(work))?
}

fn kernel(node: Raw) -> Result<Arc<SavedLaunch>, Code> {
    let StreamWork::Kernel(kernel) = work(node)? else { return Err(INVALID_VALUE) };
    Ok(kernel)
}

fn set_cooperative(node: Raw, is_cooperative: bool) -> Status {
    let launch = SavedLaunch::new(kernel(node)?.node, is_cooperative)?;
    with_node(node, |node| node.work = StreamWork::Kernel(launch))
}

exports! {
    after initialised;

    cuGraphAddKernelNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode>) {
        add(out, graph, after, count, StreamWork::kernel(kernel.get()?)?)
    }

    cuGraphAddKernelNode_v2(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode2>) {
        add(out, graph, after, count, StreamWork::kernel(kernel.get()?)?)
    }

    cuGraphAddMemcpyNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, shape: Ptr<CopyShape>) {
        add(out, graph, after, count, StreamWork::Transfer(copy!(shape.get()?)?))
    }

    cuGraphAddMemsetNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, shape: Ptr<FillShape>) {
        add(out, graph, after, count, StreamWork::Transfer(Transfer::fill(shape.get()?)?))
    }

    cuGraphAddHostNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, host: Ptr<HostNode>) {
        add(out, graph, after, count, StreamWork::host(host.get()?)?)
    }

    cuGraphAddEmptyNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add(out, graph, after, count, StreamWork::Nothing(NODE_EMPTY))
    }

    cuGraphAddEventWaitNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add(out, graph, after, count, StreamWork::Nothing(6))
    }

    cuGraphAddEventRecordNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add(out, graph, after, count, StreamWork::Nothing(7))
    }

    cuGraphAddChildGraphNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, child: Raw) {
        add(out, graph, after, count, StreamWork::Child(graph::copy(child)?))
    }

    cuGraphAddMemAllocNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, wanted: Ptr<AllocationNode>) {
        let allocation = placed(wanted.get()?)?;
        wanted.set(allocation)?;
        add(out, graph, after, count, StreamWork::Allocate(allocation))
    }

    cuGraphAddMemFreeNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, address: Address) {
        add(out, graph, after, count, StreamWork::Free(address))
    }

    cuGraphAddNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, any: Ptr<AnyNode>) {
        add(out, graph, after, count, StreamWork::any(any, "cuGraphAddNode")?)
    }

    cuGraphAddNode_v2 | cuGraphAddNode_v3(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, _: Raw, count: usize, any: Ptr<AnyNode>) {
        add(out, graph, after, count, StreamWork::any(any, "cuGraphAddNode")?)
    }

    cuGraphNodeSetParams(node: Raw, any: Ptr<AnyNode>) {
        change(node, StreamWork::any(any, "cuGraphNodeSetParams")?)
    }

    cuGraphNodeGetType(node: Raw, kind: Ptr<u32>) {
        kind.set(work(node)?.node_type())
    }

    cuGraphKernelNodeGetParams(node: Raw, out: Ptr<KernelNode>) {
        out.set(kernel(node)?.node.first)
    }

    cuGraphKernelNodeGetParams_v2(node: Raw, out: Ptr<KernelNode2>) {
        out.set(kernel(node)?.node)
    }

    cuGraphHostNodeGetParams(node: Raw, out: Ptr<HostNode>) {
        let StreamWork::Host(function, data) = work(node)? else { return Err(INVALID_VALUE) };
        out.set(HostNode { function: Some(function), data })
    }

    cuGraphChildGraphNodeGetGraph(node: Raw, out: Ptr<Raw>) {
        let StreamWork::Child(child) = work(node)? else { return Err(INVALID_VALUE) };
        out.set(child)
    }

    cuGraphMemAllocNodeGetParams(node: Raw, out: Ptr<AllocationNode>) {
        let StreamWork::Allocate(allocation) = work(node)? else { return Err(INVALID_VALUE) };
        out.set(allocation)
    }

    cuGraphMemFreeNodeGetParams(node: Raw, out: Ptr<Address>) {
        let StreamWork::Free(address) = work(node)? else { return Err(INVALID_VALUE) };
        out.set(address)
    }

    cuGraphKernelNodeSetParams(node: Raw, kernel: Ptr<KernelNode>) {
        change(node, StreamWork::kernel(kernel.get()?)?)
    }

    cuGraphKernelNodeSetParams_v2(node: Raw, kernel: Ptr<KernelNode2>) {
        change(node, StreamWork::kernel(kernel.get()?)?)
    }

    cuGraphMemcpyNodeSetParams(node: Raw, shape: Ptr<CopyShape>) {
        change(node, StreamWork::Transfer(copy!(shape.get()?)?))
    }

    cuGraphMemsetNodeSetParams(node: Raw, shape: Ptr<FillShape>) {
        change(node, StreamWork::Transfer(Transfer::fill(shape.get()?)?))
    }

    cuGraphHostNodeSetParams(node: Raw, host: Ptr<HostNode>) {
        change(node, StreamWork::host(host.get()?)?)
    }

    cuGraphKernelNodeSetAttribute(node: Raw, which: u32, value: Ptr<u32>) {
        kernel(node)?;
        if which == COOPERATIVE { set_cooperative(node, value.get()? != 0) } else { Ok(()) }
    }

    cuGraphKernelNodeCopyAttributes(to: Raw, from: Raw) {
        set_cooperative(to, kernel(from)?.is_cooperative)
    }

    cuGraphEventRecordNodeSetEvent | cuGraphEventWaitNodeSetEvent(node: Raw) {
        work(node).map(drop)
    }
}
