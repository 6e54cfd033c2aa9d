//! What the nodes of a graph do: adding one of each kind, reading it, and changing it.

use tightfit_cuda_abi::{
    Address, AllocationNode, Code, CopyShape, FillShape, INVALID_VALUE, KernelNode, KernelNode2,
    NODE_ALLOCATE, NODE_FREE, NODE_GRAPH, NODE_KERNEL, Ptr, Raw, Status,
};

use crate::device::device;
use crate::graph::{self, HostFunction, Work, handles, with_node};
use crate::memory::{self, Use};
use crate::transfer::Transfer;
use crate::{initialised, require};

/// `CUDA_HOST_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostNode {
    function: Option<HostFunction>,
    data: Raw,
}

impl Work {
    pub fn host(HostNode { function, data }: HostNode) -> Result<Self, Code> {
        Ok(Self::Host(function.ok_or(INVALID_VALUE)?, data))
    }

    /// Its `CUgraphNodeType`.
    pub fn node_type(&self) -> u32 {
        match self {
            Self::Kernel(_) => NODE_KERNEL,
            Self::Transfer(transfer) => transfer.node_type(),
            Self::Host(..) => 3,
            Self::Child(_) => NODE_GRAPH,
            Self::Allocate(_) => NODE_ALLOCATE,
            Self::Free(_) => NODE_FREE,
            Self::Nothing(kind) => *kind,
        }
    }

    pub fn replace(&mut self, work: Self) -> Status {
        require(self.node_type() == work.node_type(), INVALID_VALUE).map(|()| *self = work)
    }
}

fn add(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, work: Work) -> Status {
    out.set(graph::add(graph, handles(after, count)?, work)?)
}

fn work(node: Raw) -> Result<Work, Code> {
    with_node(node, |node| node.work)
}

fn change(node: Raw, work: Work) -> Status {
    with_node(node, |node| node.work.replace(work))?
}

fn kernel(node: Raw) -> Result<KernelNode2, Code> {
    let Work::Kernel(kernel) = work(node)? else { return Err(INVALID_VALUE) };
    Ok(kernel)
}

exports! {
    after initialised;

    cuGraphAddKernelNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode>) {
        add(out, graph, after, count, Work::Kernel(kernel.get()?.into()))
    }

    cuGraphAddKernelNode_v2(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode2>) {
        add(out, graph, after, count, Work::Kernel(kernel.get()?))
    }

    cuGraphAddMemcpyNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, shape: Ptr<CopyShape>) {
        add(out, graph, after, count, Work::Transfer(Transfer::copy(shape.get()?)?))
    }

    cuGraphAddMemsetNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, shape: Ptr<FillShape>) {
        add(out, graph, after, count, Work::Transfer(Transfer::fill(shape.get()?)?))
    }

    cuGraphAddHostNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, host: Ptr<HostNode>) {
        add(out, graph, after, count, Work::host(host.get()?)?)
    }

    cuGraphAddEmptyNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add(out, graph, after, count, Work::Nothing(5))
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
        let mut allocation = wanted.get()?;
        device(allocation.pool.placement.location.id)?;
        allocation.address = memory::take(allocation.size, Use::Fixed, None)?;
        wanted.set(allocation)?;
        add(out, graph, after, count, Work::Allocate(allocation))
    }

    cuGraphAddMemFreeNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, address: Address) {
        add(out, graph, after, count, Work::Free(address))
    }

    cuGraphNodeGetType(node: Raw, kind: Ptr<u32>) {
        kind.set(work(node)?.node_type())
    }

    cuGraphKernelNodeGetParams(node: Raw, out: Ptr<KernelNode>) {
        out.set(kernel(node)?.first)
    }

    cuGraphKernelNodeGetParams_v2(node: Raw, out: Ptr<KernelNode2>) {
        out.set(kernel(node)?)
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
        change(node, Work::Kernel(kernel.get()?.into()))
    }

    cuGraphKernelNodeSetParams_v2(node: Raw, kernel: Ptr<KernelNode2>) {
        change(node, Work::Kernel(kernel.get()?))
    }

    cuGraphMemcpyNodeSetParams(node: Raw, shape: Ptr<CopyShape>) {
        change(node, Work::Transfer(Transfer::copy(shape.get()?)?))
    }

    cuGraphMemsetNodeSetParams(node: Raw, shape: Ptr<FillShape>) {
        change(node, Work::Transfer(Transfer::fill(shape.get()?)?))
    }

    cuGraphHostNodeSetParams(node: Raw, host: Ptr<HostNode>) {
        change(node, Work::host(host.get()?)?)
    }

    cuGraphKernelNodeSetAttribute | cuGraphKernelNodeCopyAttributes
    | cuGraphEventRecordNodeSetEvent | cuGraphEventWaitNodeSetEvent(node: Raw) {
        work(node).map(drop)
    }
}
