//! What the nodes of a graph do: adding one of each kind, reading it, and changing it.

use std::sync::Arc;

use tightfit_cuda_abi::{
    Address, AllocationNode, AnyNode, Code, CopyShape, FillShape, INVALID_VALUE, KernelNode,
    KernelNode2, NODE_ALLOCATE, NODE_FREE, NODE_GRAPH, NODE_KERNEL, Ptr, Raw, Status,
};

use crate::device::device;
use crate::graph::{self, handles, with_node};
use crate::launch::{COOPERATIVE, Launch};
use crate::space::{self, Use};
use crate::transfer::Transfer;
use crate::work::{HostFunction, Work};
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

impl Work {
    pub fn host(HostNode { function, data }: HostNode) -> Result<Self, Code> {
        Ok(Self::Host(function.ok_or(INVALID_VALUE)?, data))
    }

    pub fn kernel(node: impl Into<KernelNode2>) -> Result<Self, Code> {
        Launch::new(node.into(), false).map(Self::Kernel)
    }

    /// From a `CUgraphNodeParams`. A new allocation's address is written back.
    pub fn any(any: Ptr<AnyNode>, call: &'static str) -> Result<Self, Code> {
        /// # Safety
        /// `T` is the start of the member that the node's type chooses.
        unsafe fn member<T: Copy + 'static>(any: Ptr<AnyNode>) -> Result<T, Code> {
            // SAFETY: the caller's promise.
            Ok(unsafe { any.cast::<AnyNode<T>>() }.get()?.member)
        }
        // SAFETY: each type is the member's in `cuda.h`. A copy's shape follows its flags and context.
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
                Self::Kernel(Launch::new(new.node, old.is_cooperative)?)
            }
            (_, work) => work,
        };
        Ok(())
    }
}

fn add(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, work: Work) -> Status {
    out.set(graph::add(graph, handles(after, count)?, work)?)
}

fn placed(allocation: AllocationNode) -> Result<AllocationNode, Code> {
    let mut placed = allocation;
    device(allocation.pool.placement.location.id)?;
    placed.address = space::take(allocation.size, Use::Fixed, None)?;
    Ok(placed)
}

fn work(node: Raw) -> Result<Work, Code> {
    with_node(node, |node| node.work.clone())
}

fn change(node: Raw, work: Work) -> Status {
    with_node(node, |node| node.work.replace(work))?
}

fn kernel(node: Raw) -> Result<Arc<Launch>, Code> {
    let Work::Kernel(kernel) = work(node)? else { return Err(INVALID_VALUE) };
    Ok(kernel)
}

fn set_cooperative(node: Raw, is_cooperative: bool) -> Status {
    let launch = Launch::new(kernel(node)?.node, is_cooperative)?;
    with_node(node, |node| node.work = Work::Kernel(launch))
}

exports! {
    after initialised;

    cuGraphAddKernelNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode>) {
        add(out, graph, after, count, Work::kernel(kernel.get()?)?)
    }

    cuGraphAddKernelNode_v2(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode2>) {
        add(out, graph, after, count, Work::kernel(kernel.get()?)?)
    }

    cuGraphAddMemcpyNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, shape: Ptr<CopyShape>) {
        add(out, graph, after, count, Work::Transfer(copy!(shape.get()?)?))
    }

    cuGraphAddMemsetNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, shape: Ptr<FillShape>) {
        add(out, graph, after, count, Work::Transfer(Transfer::fill(shape.get()?)?))
    }

    cuGraphAddHostNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, host: Ptr<HostNode>) {
        add(out, graph, after, count, Work::host(host.get()?)?)
    }

    cuGraphAddEmptyNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add(out, graph, after, count, Work::Nothing(NODE_EMPTY))
    }

    cuGraphAddEventWaitNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add(out, graph, after, count, Work::Nothing(6))
    }

    cuGraphAddEventRecordNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add(out, graph, after, count, Work::Nothing(7))
    }

    cuGraphAddChildGraphNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, child: Raw) {
        add(out, graph, after, count, Work::Child(graph::copy(child)?))
    }

    cuGraphAddMemAllocNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, wanted: Ptr<AllocationNode>) {
        let allocation = placed(wanted.get()?)?;
        wanted.set(allocation)?;
        add(out, graph, after, count, Work::Allocate(allocation))
    }

    cuGraphAddMemFreeNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, address: Address) {
        add(out, graph, after, count, Work::Free(address))
    }

    cuGraphAddNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, any: Ptr<AnyNode>) {
        add(out, graph, after, count, Work::any(any, "cuGraphAddNode")?)
    }

    cuGraphAddNode_v2 | cuGraphAddNode_v3(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, _: Raw, count: usize, any: Ptr<AnyNode>) {
        add(out, graph, after, count, Work::any(any, "cuGraphAddNode")?)
    }

    cuGraphNodeSetParams(node: Raw, any: Ptr<AnyNode>) {
        change(node, Work::any(any, "cuGraphNodeSetParams")?)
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
        let Work::Host(function, data) = work(node)? else { return Err(INVALID_VALUE) };
        out.set(HostNode { function: Some(function), data })
    }

    cuGraphChildGraphNodeGetGraph(node: Raw, out: Ptr<Raw>) {
        let Work::Child(child) = work(node)? else { return Err(INVALID_VALUE) };
        out.set(child)
    }

    cuGraphMemAllocNodeGetParams(node: Raw, out: Ptr<AllocationNode>) {
        let Work::Allocate(allocation) = work(node)? else { return Err(INVALID_VALUE) };
        out.set(allocation)
    }

    cuGraphMemFreeNodeGetParams(node: Raw, out: Ptr<Address>) {
        let Work::Free(address) = work(node)? else { return Err(INVALID_VALUE) };
        out.set(address)
    }

    cuGraphKernelNodeSetParams(node: Raw, kernel: Ptr<KernelNode>) {
        change(node, Work::kernel(kernel.get()?)?)
    }

    cuGraphKernelNodeSetParams_v2(node: Raw, kernel: Ptr<KernelNode2>) {
        change(node, Work::kernel(kernel.get()?)?)
    }

    cuGraphMemcpyNodeSetParams(node: Raw, shape: Ptr<CopyShape>) {
        change(node, Work::Transfer(copy!(shape.get()?)?))
    }

    cuGraphMemsetNodeSetParams(node: Raw, shape: Ptr<FillShape>) {
        change(node, Work::Transfer(Transfer::fill(shape.get()?)?))
    }

    cuGraphHostNodeSetParams(node: Raw, host: Ptr<HostNode>) {
        change(node, Work::host(host.get()?)?)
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
