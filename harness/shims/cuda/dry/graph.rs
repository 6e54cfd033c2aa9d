//! Graphs: enough of their structure for the shim to find the kernels and the allocations.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tightfit_cuda_abi::{
    Address, AllocationNode, Code, INVALID_VALUE, KernelNode, KernelNode2, LOCATION_DEVICE,
    Location, NODE_ALLOCATE, NODE_FREE, NODE_GRAPH, NODE_KERNEL, Ordinal, Ptr, Raw, Status,
};

use crate::context::current;
use crate::device::device;
use crate::memory::{self, Use};
use crate::{initialised, lock, new_handle, require};

pub type HostFunction = extern "C" fn(data: Raw);

#[derive(Clone, Copy)]
pub enum Work {
    Kernel(KernelNode2),
    Host(HostFunction, Raw),
    Child(Raw),
    Allocate(AllocationNode),
    Free(Address),
    /// A transfer or an empty node, with its `CUgraphNodeType`.
    Skipped(u32),
}

struct Graphs {
    /// Each graph's nodes, in the order of their making.
    graphs: BTreeMap<Raw, Vec<Raw>>,
    /// Each node's work, and the nodes that it follows.
    nodes: BTreeMap<Raw, (Work, Vec<Raw>)>,
    /// The host functions that each executable graph calls.
    executables: BTreeMap<Raw, Vec<(HostFunction, Raw)>>,
}

static GRAPHS: Mutex<Graphs> = Mutex::new(Graphs {
    graphs: BTreeMap::new(),
    nodes: BTreeMap::new(),
    executables: BTreeMap::new(),
});

impl Work {
    pub fn allocation(ordinal: Ordinal, address: Address, size: usize) -> Self {
        let mut node = AllocationNode::default();
        node.pool.placement.location = Location { kind: LOCATION_DEVICE, id: ordinal };
        (node.address, node.size) = (address, size);
        Self::Allocate(node)
    }
}

pub fn create() -> Raw {
    let graph = new_handle();
    lock(&GRAPHS).graphs.insert(graph, Vec::new());
    graph
}

pub fn add(graph: Raw, after: Vec<Raw>, work: Work) -> Result<Raw, Code> {
    let (mut graphs, node) = (lock(&GRAPHS), new_handle());
    graphs.graphs.get_mut(&graph).ok_or(INVALID_VALUE)?.push(node);
    graphs.nodes.insert(node, (work, after));
    Ok(node)
}

fn add_node(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, work: Work) -> Status {
    // SAFETY: the call gives that many dependencies.
    let after = unsafe { after.each(count) }.map(Ptr::get).collect::<Result<_, _>>()?;
    out.set(add(graph, after, work)?)
}

fn nodes(graph: Raw) -> Result<Vec<Raw>, Code> {
    lock(&GRAPHS).graphs.get(&graph).cloned().ok_or(INVALID_VALUE)
}

fn node(node: Raw) -> Result<(Work, Vec<Raw>), Code> {
    lock(&GRAPHS).nodes.get(&node).cloned().ok_or(INVALID_VALUE)
}

fn copy(graph: Raw) -> Result<Raw, Code> {
    let (originals, copy) = (nodes(graph)?, create());
    let mut copies = BTreeMap::new();
    for original in originals {
        let (work, after) = node(original)?;
        let after = after.iter().filter_map(|earlier| copies.get(earlier).copied()).collect();
        copies.insert(original, add(copy, after, work)?);
    }
    Ok(copy)
}

fn host_functions(graph: Raw) -> Result<Vec<(HostFunction, Raw)>, Code> {
    let mut found = Vec::new();
    for handle in nodes(graph)? {
        match node(handle)?.0 {
            Work::Host(function, data) => found.push((function, data)),
            Work::Child(child) => found.extend(host_functions(child)?),
            _ => {}
        }
    }
    Ok(found)
}

/// Fills an array as far as `room` goes. With no array, the answer is only the count.
fn list(out: Ptr<Raw>, room: usize, items: impl ExactSizeIterator<Item = Raw>) -> usize {
    let count = if out.is_null() { items.len() } else { items.len().min(room) };
    // SAFETY: the program gave room for that many.
    unsafe { out.each(room) }.zip(items).for_each(|(place, item)| place.offer(item));
    count
}

fn edges(graph: Raw, from: Ptr<Raw>, to: Ptr<Raw>, count: Ptr<usize>) -> Status {
    let mut edges = Vec::new();
    for later in nodes(graph)? {
        edges.extend(node(later)?.1.into_iter().map(|earlier| (earlier, later)));
    }
    list(from, count.get()?, edges.iter().map(|edge| edge.0));
    count.set(list(to, count.get()?, edges.iter().map(|edge| edge.1)))
}

fn connect(from: Ptr<Raw>, to: Ptr<Raw>, count: usize) -> Status {
    // SAFETY: both arrays have `count` elements.
    for (from, to) in unsafe { from.each(count).zip(to.each(count)) } {
        lock(&GRAPHS).nodes.get_mut(&to.get()?).ok_or(INVALID_VALUE)?.1.push(from.get()?);
    }
    Ok(())
}

fn kernel(handle: Raw) -> Result<KernelNode2, Code> {
    let Work::Kernel(kernel) = node(handle)?.0 else { return Err(INVALID_VALUE) };
    Ok(kernel)
}

exports! {
    after initialised;

    cuGraphCreate(out: Ptr<Raw>) {
        out.set(create())
    }

    cuGraphClone(out: Ptr<Raw>, graph: Raw) {
        out.set(copy(graph)?)
    }

    cuGraphDestroy(graph: Raw) {
        let mut graphs = lock(&GRAPHS);
        for node in graphs.graphs.remove(&graph).ok_or(INVALID_VALUE)? {
            graphs.nodes.remove(&node);
        }
        Ok(())
    }

    cuGraphAddKernelNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode>) {
        add_node(out, graph, after, count, Work::Kernel(kernel.get()?.into()))
    }

    cuGraphAddKernelNode_v2(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode2>) {
        add_node(out, graph, after, count, Work::Kernel(kernel.get()?))
    }

    cuGraphAddMemcpyNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add_node(out, graph, after, count, Work::Skipped(1))
    }

    cuGraphAddMemsetNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add_node(out, graph, after, count, Work::Skipped(2))
    }

    cuGraphAddEmptyNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize) {
        add_node(out, graph, after, count, Work::Skipped(5))
    }

    cuGraphAddChildGraphNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, child: Raw) {
        add_node(out, graph, after, count, Work::Child(copy(child)?))
    }

    cuGraphAddMemAllocNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, wanted: Ptr<AllocationNode>) {
        let mut allocation = wanted.get()?;
        device(allocation.pool.placement.location.id)?;
        allocation.address = memory::take(allocation.size, Use::Fixed, None)?;
        wanted.set(allocation)?;
        add_node(out, graph, after, count, Work::Allocate(allocation))
    }

    cuGraphAddMemFreeNode(out: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, address: Address) {
        add_node(out, graph, after, count, Work::Free(address))
    }

    cuGraphAddDependencies(_: Raw, from: Ptr<Raw>, to: Ptr<Raw>, count: usize) {
        connect(from, to, count)
    }

    cuGraphAddDependencies_v2(_: Raw, from: Ptr<Raw>, to: Ptr<Raw>, _: Raw, count: usize) {
        connect(from, to, count)
    }

    cuGraphGetNodes(graph: Raw, out: Ptr<Raw>, count: Ptr<usize>) {
        count.set(list(out, count.get()?, nodes(graph)?.into_iter()))
    }

    cuGraphGetEdges(graph: Raw, from: Ptr<Raw>, to: Ptr<Raw>, count: Ptr<usize>) {
        edges(graph, from, to, count)
    }

    cuGraphGetEdges_v2(graph: Raw, from: Ptr<Raw>, to: Ptr<Raw>, data: Ptr<Raw>, count: Ptr<usize>) {
        list(data, count.get()?, std::iter::repeat_n(0, count.get()?));
        edges(graph, from, to, count)
    }

    cuGraphNodeGetType(handle: Raw, kind: Ptr<u32>) {
        kind.set(match node(handle)?.0 {
            Work::Kernel(_) => NODE_KERNEL,
            Work::Host(..) => 3,
            Work::Child(_) => NODE_GRAPH,
            Work::Allocate(_) => NODE_ALLOCATE,
            Work::Free(_) => NODE_FREE,
            Work::Skipped(kind) => kind,
        })
    }

    cuGraphKernelNodeGetParams(handle: Raw, out: Ptr<KernelNode>) {
        out.set(kernel(handle)?.first)
    }

    cuGraphKernelNodeGetParams_v2(handle: Raw, out: Ptr<KernelNode2>) {
        out.set(kernel(handle)?)
    }

    cuGraphChildGraphNodeGetGraph(handle: Raw, out: Ptr<Raw>) {
        let Work::Child(child) = node(handle)?.0 else { return Err(INVALID_VALUE) };
        out.set(child)
    }

    cuGraphMemAllocNodeGetParams(handle: Raw, out: Ptr<AllocationNode>) {
        let Work::Allocate(allocation) = node(handle)?.0 else { return Err(INVALID_VALUE) };
        out.set(allocation)
    }

    cuGraphMemFreeNodeGetParams(handle: Raw, out: Ptr<Address>) {
        let Work::Free(address) = node(handle)?.0 else { return Err(INVALID_VALUE) };
        out.set(address)
    }

    cuGraphInstantiate | cuGraphInstantiate_v2 | cuGraphInstantiateWithFlags
    | cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz(out: Ptr<Raw>, graph: Raw) {
        current()?;
        let (executable, functions) = (new_handle(), host_functions(graph)?);
        lock(&GRAPHS).executables.insert(executable, functions);
        out.set(executable)
    }

    cuGraphLaunch | cuGraphLaunch_ptsz(executable: Raw) {
        let functions = lock(&GRAPHS).executables.get(&executable).cloned().ok_or(INVALID_VALUE)?;
        functions.into_iter().for_each(|(function, data)| function(data));
        Ok(())
    }

    cuGraphUpload | cuGraphUpload_ptsz | cuGraphExecUpdate | cuGraphExecUpdate_v2
    | cuGraphExecKernelNodeSetParams | cuGraphExecKernelNodeSetParams_v2(executable: Raw) {
        require(lock(&GRAPHS).executables.contains_key(&executable), INVALID_VALUE)
    }

    cuGraphExecDestroy(executable: Raw) {
        lock(&GRAPHS).executables.remove(&executable).map(drop).ok_or(INVALID_VALUE)
    }

    cuDeviceGraphMemTrim | cuDeviceSetGraphMemAttribute(ordinal: Ordinal) {
        device(ordinal).map(drop)
    }

    // The shim knows the sizes.
    cuDeviceGetGraphMemAttribute(ordinal: Ordinal, which: u32, out: Ptr<u64>) {
        device(ordinal)?;
        require(which < 4, INVALID_VALUE)?;
        out.set(0)
    }
}
