//! Graphs. However one was built, the driver is asked for its nodes when it is instantiated: its
//! kernels take their stacks then, and its allocations take memory at each launch.

use std::collections::BTreeSet;
use std::sync::Arc;

use tightfit_cuda_abi::{
    Address, AllocationNode, AnyNode, Code, KernelNode2, NODE_ALLOCATE, NODE_FREE, NODE_GRAPH,
    NODE_KERNEL, Ordinal, Ptr, Raw, ask,
};
use tightfit_model::{Bytes, Capability, DeviceIndex, HandleMap, Kind, Request};

use crate::hook::{Call, HookError, HookResult, is_spoofing};
use crate::objects::{need, remember};
use crate::state::{
    AllocationKey, ContextInfo, CudaSession, Executable, GraphStep, Owner, PoolMeter, session,
};
use crate::{block, context, device, driver, launch, uncharged};

/// `CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD`.
const UPLOADS: u64 = 2;

impl Executable {
    fn add_kernel(&mut self, call: &Call, node: KernelNode2, current: ContextInfo) -> HookResult {
        let mut session = session()?;
        let objects = session.objects();
        let stated = objects.contexts.living.get(&node.context).copied();
        let context = objects.kernels.context_of(node.function()).or(stated).unwrap_or(current);
        if !self.kernels.contains(&(node.function(), context)) {
            self.kernels.push((node.function(), context));
        }
        drop(session);
        block::check_launch(call, node.function(), context, node.first.geometry, false).map(drop)
    }

    /// If the driver cannot list the graph, either it will reject the call too, or the run cannot
    /// pass.
    fn add_graph(&mut self, call: &Call, graph: Raw, current: ContextInfo) -> HookResult {
        let lost = |_: Code| HookError::Unaccounted;
        for (node, kind) in in_order(graph).map_err(lost)? {
            self.nodes += 1;
            match kind {
                NODE_KERNEL => {
                    let first = || ask(|out| driver::cuGraphKernelNodeGetParams(node, out));
                    let kernel = ask(|out| driver::cuGraphKernelNodeGetParams_v2(node, out))
                        .or_else(|_| first().map(KernelNode2::from));
                    self.add_kernel(call, kernel.map_err(lost)?, current)?;
                }
                NODE_GRAPH => {
                    let child = ask(|out| driver::cuGraphChildGraphNodeGetGraph(node, out));
                    self.add_graph(call, child.map_err(lost)?, current)?;
                }
                NODE_ALLOCATE => {
                    let node =
                        ask(|out| driver::cuGraphMemAllocNodeGetParams(node, out)).map_err(lost)?;
                    let device = device::index_at(node.pool.placement.location)?;
                    let (address, size) = (node.address, Bytes(node.size as u64));
                    self.steps.push(GraphStep::Allocate { device, address, size });
                }
                NODE_FREE => {
                    let address = ask(|out| driver::cuGraphMemFreeNodeGetParams(node, out));
                    self.steps.push(GraphStep::Free(address.map_err(lost)?));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn prepare_kernels(&self, call: &Call) -> HookResult {
        for &(raw, context) in &self.kernels {
            launch::prepare(call, raw, context)?;
        }
        Ok(())
    }
}

fn edges(graph: Raw) -> Result<Vec<(Raw, Raw)>, Code> {
    let list = |from: Ptr<Raw>, to: Ptr<Raw>, data: Ptr<u64>, count: Ptr<usize>| {
        driver::cuGraphGetEdges_v2(graph, from, to, data, count)
            .or_else(|_| driver::cuGraphGetEdges(graph, from, to, count))
    };
    let mut count = ask(|count| list(Ptr::NULL, Ptr::NULL, Ptr::NULL, count))?;
    let (mut from, mut to, mut data) = (vec![0; count], vec![0; count], vec![0; count]);
    if count > 0 {
        let (from, to, data) = (from.as_mut_slice(), to.as_mut_slice(), data.as_mut_slice());
        list(from.into(), to.into(), data.into(), (&mut count).into())?;
    }
    Ok(from.into_iter().zip(to).collect())
}

/// The nodes with their types, each after those that it depends on. A free is put as late as
/// possible, because branches that may overlap cannot share memory.
fn in_order(graph: Raw) -> Result<Vec<(Raw, u32)>, Code> {
    let mut count = ask(|count| driver::cuGraphGetNodes(graph, Ptr::NULL, count))?;
    let mut nodes = vec![0; count];
    if count > 0 {
        driver::cuGraphGetNodes(graph, nodes.as_mut_slice().into(), (&mut count).into())?;
    }
    let typed = |&node: &Raw| Ok((node, ask(|kind| driver::cuGraphNodeGetType(node, kind))?));
    let nodes: Vec<_> = nodes.iter().map(typed).collect::<Result<_, Code>>()?;
    if nodes.iter().all(|&(_, kind)| kind != NODE_FREE && kind != NODE_GRAPH) {
        return Ok(nodes);
    }
    let position: HandleMap<Raw, usize> = nodes.iter().map(|node| node.0).zip(0..).collect();
    let (mut waiting, mut later) = (vec![0; nodes.len()], vec![Vec::new(); nodes.len()]);
    for (from, to) in edges(graph)? {
        if let (Some(&from), Some(&to)) = (position.get(&from), position.get(&to)) {
            later[from].push(to);
            waiting[to] += 1;
        }
    }
    let rank = |at: usize| (nodes[at].1 == NODE_FREE, at);
    let mut ready: BTreeSet<_> =
        (0..nodes.len()).filter(|&at| waiting[at] == 0).map(rank).collect();
    let mut ordered = Vec::new();
    while let Some((_, at)) = ready.pop_first() {
        ordered.push(nodes[at]);
        for &next in &later[at] {
            waiting[next] -= 1;
            if waiting[next] == 0 {
                ready.insert(rank(next));
            }
        }
    }
    Ok(ordered)
}

fn meter(call: &Call, session: &mut CudaSession, device: DeviceIndex) -> PoolMeter {
    let known = session.objects().graphs.pools.get(&device).copied();
    let meter =
        known.unwrap_or_else(|| PoolMeter::create(call, session, device, Kind::Graphs, None));
    let meter = meter.updated(session);
    session.objects().graphs.pools.insert(device, meter);
    meter
}

fn free(call: &Call, session: &mut CudaSession, address: Address) {
    if let Some(held) = session.objects().held.remove(&AllocationKey::Memory(address)) {
        session.tell(call.name, Request::Free { id: held.id });
    }
}

/// Makes the plan's allocations, and the frees that match them. `live` gets what stays allocated.
fn run_steps(call: &Call, plan: &Executable, live: &mut BTreeSet<Address>) -> Result<(), Code> {
    let mut session = session()?;
    for &step in &plan.steps {
        match step {
            GraphStep::Allocate { device, address, size } => {
                // A graph that frees on launch may have left it allocated last time.
                free(call, &mut session, address);
                let (pool, id) = (meter(call, &mut session, device).id, session.new_handle());
                session.request(call.name, Request::PoolAllocate { pool, id, size })?;
                remember(
                    call,
                    &mut session,
                    AllocationKey::Memory(address),
                    id,
                    Owner::Pool(device),
                );
                meter(call, &mut session, device);
                live.insert(address);
            }
            GraphStep::Free(address) if live.remove(&address) => free(call, &mut session, address),
            GraphStep::Free(_) => {}
        }
    }
    Ok(())
}

/// Charges the plan's memory and forwards the call. After an upload, the memory is idle in the
/// pool.
fn run(call: &Call, plan: &Executable, launches: bool) -> HookResult {
    plan.prepare_kernels(call)?;
    if plan.steps.is_empty() {
        return Ok(call.forward_granted(Bytes::ZERO)?);
    }
    let mut live = BTreeSet::new();
    let status = run_steps(call, plan, &mut live).and_then(|()| call.forward_granted(Bytes::ZERO));
    let mut session = session()?;
    if launches && status.is_ok() {
        // What other graphs allocated is freed last, and only now that the launch is certain.
        for &step in &plan.steps {
            if let GraphStep::Free(address) = step
                && !live.contains(&address)
            {
                free(call, &mut session, address);
            }
        }
    } else {
        for address in live {
            free(call, &mut session, address);
        }
    }
    Ok(status?)
}

fn plan_of(executable: Raw) -> HookResult<Arc<Executable>> {
    session()?.objects().graphs.executables.get(&executable).cloned().ok_or(HookError::Unaccounted)
}

/// Stores an executable's plan. `None` means that the executable was destroyed.
fn store_plan(call: &Call, executable: Raw, plan: Option<Executable>) -> HookResult {
    let mut session = session()?;
    if let Some(old) = session.objects().graphs.executables.remove(&executable) {
        uncharged::change_nodes(call, &mut session, old.device, -old.nodes);
    }
    if let Some(plan) = plan {
        uncharged::change_nodes(call, &mut session, plan.device, plan.nodes);
        session.objects().graphs.executables.insert(executable, plan.into());
    }
    Ok(())
}

pub fn instantiate(call: &Call, out: Ptr<Raw>, graph: Raw, flags: u64) -> HookResult {
    let (_, current) = context::current(call)?;
    let mut plan = Executable { device: current.device, ..Executable::default() };
    plan.add_graph(call, graph, current)?;
    if flags & UPLOADS == 0 {
        plan.prepare_kernels(call)?;
        call.forward_granted(Bytes::ZERO)?;
    } else {
        run(call, &plan, false)?;
    }
    store_plan(call, out.get()?, Some(plan))
}

pub fn launch(call: &Call, executable: Raw) -> HookResult {
    run(call, &*plan_of(executable)?, true)
}

pub fn upload(call: &Call, executable: Raw) -> HookResult {
    run(call, &*plan_of(executable)?, false)
}

/// Forwards a call that changes an executable graph, after `edit` has changed its plan to match.
fn update(
    call: &Call,
    executable: Raw,
    edit: impl FnOnce(&mut Executable, ContextInfo) -> HookResult,
) -> HookResult {
    let mut plan = Executable::clone(&*plan_of(executable)?);
    let (_, current) = context::current(call)?;
    edit(&mut plan, current)?;
    plan.prepare_kernels(call)?;
    call.forward_granted(Bytes::ZERO)?;
    store_plan(call, executable, Some(plan))
}

pub fn replace(call: &Call, executable: Raw, graph: Raw) -> HookResult {
    update(call, executable, |plan, current| {
        *plan = Executable { device: plan.device, ..Executable::default() };
        plan.add_graph(call, graph, current)
    })
}

pub fn set_kernel(call: &Call, executable: Raw, kernel: KernelNode2) -> HookResult {
    update(call, executable, |plan, current| plan.add_kernel(call, kernel, current))
}

pub fn set_child(call: &Call, executable: Raw, child: Raw) -> HookResult {
    update(call, executable, |plan, current| {
        // The new graph has the shape of the one that it replaces.
        let nodes = plan.nodes;
        plan.add_graph(call, child, current)?;
        plan.nodes = nodes;
        Ok(())
    })
}

pub fn set_node(call: &Call, executable: Raw, any: Ptr<AnyNode>) -> HookResult {
    match any.get()?.kind {
        NODE_KERNEL => set_kernel(call, executable, any.member()?),
        NODE_GRAPH => set_child(call, executable, any.member()?),
        _ => Ok(call.forward()?),
    }
}

pub fn destroy(call: &Call, executable: Raw) -> HookResult {
    store_plan(call, executable, None)?;
    Ok(call.forward()?)
}

pub fn add_allocation(call: &Call, node: AllocationNode) -> HookResult {
    let size = Bytes(node.size as u64);
    need(call, device::index_at(node.pool.placement.location)?, Capability::Pools, size)?;
    Ok(call.forward_granted(size)?)
}

pub fn add_node(call: &Call, any: Ptr<AnyNode>) -> HookResult {
    match any.get()?.kind {
        NODE_ALLOCATE => add_allocation(call, any.member()?),
        _ => Ok(call.forward()?),
    }
}

/// Forwards a call about a device's graph memory, then gives the pool behind it.
fn forward_for(call: &Call, ordinal: Ordinal) -> HookResult<(CudaSession, PoolMeter)> {
    let device = device::index(ordinal)?;
    call.forward()?;
    let mut session = session()?;
    let meter = meter(call, &mut session, device);
    Ok((session, meter))
}

pub fn trim(call: &Call, ordinal: Ordinal) -> HookResult {
    let (mut session, meter) = forward_for(call, ordinal)?;
    session.tell(call.name, Request::TrimPool { pool: meter.id, keep: Bytes::ZERO });
    Ok(())
}

/// `which` is a `CUgraphMem_attribute`: used, its high-water mark, reserved, or its high-water
/// mark.
pub fn attribute(call: &Call, ordinal: Ordinal, which: u32, value: Ptr<u64>) -> HookResult {
    let (session, meter) = forward_for(call, ordinal)?;
    let state = session.model().pool(meter.id).unwrap_or_default();
    let sizes = [state.used, meter.most_used, state.reserved, meter.most_reserved];
    if let Some(size) = sizes.get(which as usize).filter(|_| is_spoofing()) {
        value.set(size.0)?;
    }
    Ok(())
}

pub fn reset_attribute(call: &Call, ordinal: Ordinal, which: u32) -> HookResult {
    let (mut session, mut meter) = forward_for(call, ordinal)?;
    match which {
        1 => meter.most_used = Bytes::ZERO,
        _ => meter.most_reserved = Bytes::ZERO,
    }
    session.objects().graphs.pools.insert(meter.device, meter);
    Ok(())
}
