//! Graphs: their nodes, and the edges between them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use tightfit_cuda_abi::{Code, INVALID_VALUE, Ptr, Raw, Status};

use crate::work::StreamWork;
use crate::{initialised, lock, new_handle, require};

#[derive(Clone)]
pub struct Node {
    pub work: StreamWork,
    graph: Raw,
    after: Vec<Raw>,
    /// The node that it was cloned from.
    original: Raw,
}

struct GraphTable {
    /// Each graph's nodes, in the order in which they were added.
    graphs: BTreeMap<Raw, Vec<Raw>>,
    nodes: BTreeMap<Raw, Node>,
}

static GRAPHS: Mutex<GraphTable> =
    Mutex::new(GraphTable { graphs: BTreeMap::new(), nodes: BTreeMap::new() });

pub fn create() -> Raw {
    let graph = new_handle();
    lock(&GRAPHS).graphs.insert(graph, Vec::new());
    graph
}

pub fn add(graph: Raw, after: Vec<Raw>, work: StreamWork) -> Result<Raw, Code> {
    let (mut graphs, node) = (lock(&GRAPHS), new_handle());
    require(after.iter().all(|earlier| graphs.nodes.contains_key(earlier)), INVALID_VALUE)?;
    graphs.graphs.get_mut(&graph).ok_or(INVALID_VALUE)?.push(node);
    graphs.nodes.insert(node, Node { work, graph, after, original: 0 });
    Ok(node)
}

pub fn with_node<T>(node: Raw, visit: impl FnOnce(&mut Node) -> T) -> Result<T, Code> {
    lock(&GRAPHS).nodes.get_mut(&node).map(visit).ok_or(INVALID_VALUE)
}

/// The handles that a call passes as an array.
pub fn handles(array: Ptr<Raw>, count: usize) -> Result<Vec<Raw>, Code> {
    // SAFETY: the call gives that many.
    unsafe { array.each(count) }.map(Ptr::get).collect()
}

fn nodes(graph: Raw) -> Result<Vec<(Raw, Node)>, Code> {
    let graphs = lock(&GRAPHS);
    let handles = graphs.graphs.get(&graph).ok_or(INVALID_VALUE)?.iter();
    Ok(handles.filter_map(|&node| Some((node, graphs.nodes.get(&node)?.clone()))).collect())
}

/// The nodes, each after all that it depends on. It fails for a graph with a cycle.
pub fn in_order(graph: Raw) -> Result<Vec<(Raw, Node)>, Code> {
    let (mut waiting, mut done, mut ordered) = (nodes(graph)?, BTreeSet::new(), Vec::new());
    while !waiting.is_empty() {
        let before = ordered.len();
        for (handle, node) in std::mem::take(&mut waiting) {
            if node.after.iter().all(|earlier| done.contains(earlier)) {
                done.insert(handle);
                ordered.push((handle, node));
            } else {
                waiting.push((handle, node));
            }
        }
        require(ordered.len() > before, INVALID_VALUE)?;
    }
    Ok(ordered)
}

pub fn copy(graph: Raw) -> Result<Raw, Code> {
    let (originals, copy) = (in_order(graph)?, create());
    let mut copies = BTreeMap::new();
    for (original, Node { work, after, .. }) in originals {
        let after = after.iter().filter_map(|earlier| copies.get(earlier).copied()).collect();
        let node = add(copy, after, work)?;
        with_node(node, |node| node.original = original)?;
        copies.insert(original, node);
    }
    Ok(copy)
}

fn edges(graph: Raw) -> Result<Vec<(Raw, Raw)>, Code> {
    let into = |(later, node): (Raw, Node)| node.after.into_iter().map(move |it| (it, later));
    Ok(nodes(graph)?.into_iter().flat_map(into).collect())
}

fn dependents(node: Raw) -> Result<Vec<Raw>, Code> {
    let edges = edges(with_node(node, |node| node.graph)?)?.into_iter();
    Ok(edges.filter(|edge| edge.0 == node).map(|edge| edge.1).collect())
}

/// Fills each array as far as `count` goes, and `data` with default edges. With no array, the
/// answer is only the count.
fn list(columns: &[(Ptr<Raw>, Vec<Raw>)], data: Ptr<Raw>, count: Ptr<usize>) -> Status {
    let (room, (first, items)) = (count.get()?, &columns[0]);
    for (out, items) in columns.iter().chain([&(data, vec![0; items.len()])]) {
        // SAFETY: the program gave room for that many.
        for (place, &item) in unsafe { out.each(room) }.zip(items) {
            place.offer(item);
        }
    }
    count.set(if first.is_null() { items.len() } else { items.len().min(room) })
}

fn list_edges(
    graph: Raw,
    from: Ptr<Raw>,
    to: Ptr<Raw>,
    data: Ptr<Raw>,
    count: Ptr<usize>,
) -> Status {
    let (earlier, later) = edges(graph)?.into_iter().unzip();
    list(&[(from, earlier), (to, later)], data, count)
}

fn set_edges(from: Ptr<Raw>, to: Ptr<Raw>, count: usize, present: bool) -> Status {
    for (from, to) in handles(from, count)?.into_iter().zip(handles(to, count)?) {
        with_node(from, |_| ())?;
        with_node(to, |node| {
            node.after.retain(|&earlier| earlier != from);
            if present {
                node.after.push(from);
            }
        })?;
    }
    Ok(())
}

exports! {
    after initialised;

    cuGraphCreate(out: Ptr<Raw>) {
        out.set(create())
    }

    cuGraphClone(out: Ptr<Raw>, graph: Raw) {
        out.set(copy(graph)?)
    }

    cuGraphNodeFindInClone(out: Ptr<Raw>, original: Raw, clone: Raw) {
        let found = nodes(clone)?.into_iter().find(|(_, node)| node.original == original);
        out.set(found.ok_or(INVALID_VALUE)?.0)
    }

    cuGraphDestroy(graph: Raw) {
        let mut graphs = lock(&GRAPHS);
        for node in graphs.graphs.remove(&graph).ok_or(INVALID_VALUE)? {
            graphs.nodes.remove(&node);
        }
        Ok(())
    }

    cuGraphDestroyNode(node: Raw) {
        for later in dependents(node)? {
            with_node(later, |later| later.after.retain(|&earlier| earlier != node))?;
        }
        lock(&GRAPHS).nodes.remove(&node).map(drop).ok_or(INVALID_VALUE)
    }

    cuGraphAddDependencies(_: Raw, from: Ptr<Raw>, to: Ptr<Raw>, count: usize) {
        set_edges(from, to, count, true)
    }

    cuGraphAddDependencies_v2(_: Raw, from: Ptr<Raw>, to: Ptr<Raw>, _: Raw, count: usize) {
        set_edges(from, to, count, true)
    }

    cuGraphRemoveDependencies(_: Raw, from: Ptr<Raw>, to: Ptr<Raw>, count: usize) {
        set_edges(from, to, count, false)
    }

    cuGraphRemoveDependencies_v2(_: Raw, from: Ptr<Raw>, to: Ptr<Raw>, _: Raw, count: usize) {
        set_edges(from, to, count, false)
    }

    cuGraphGetNodes(graph: Raw, out: Ptr<Raw>, count: Ptr<usize>) {
        list(&[(out, nodes(graph)?.iter().map(|node| node.0).collect())], Ptr::NULL, count)
    }

    cuGraphGetRootNodes(graph: Raw, out: Ptr<Raw>, count: Ptr<usize>) {
        let roots = nodes(graph)?.into_iter().filter(|(_, node)| node.after.is_empty());
        list(&[(out, roots.map(|node| node.0).collect())], Ptr::NULL, count)
    }

    cuGraphGetEdges(graph: Raw, from: Ptr<Raw>, to: Ptr<Raw>, count: Ptr<usize>) {
        list_edges(graph, from, to, Ptr::NULL, count)
    }

    cuGraphGetEdges_v2(graph: Raw, from: Ptr<Raw>, to: Ptr<Raw>, data: Ptr<Raw>, count: Ptr<usize>) {
        list_edges(graph, from, to, data, count)
    }

    cuGraphNodeGetDependencies(node: Raw, out: Ptr<Raw>, count: Ptr<usize>) {
        list(&[(out, with_node(node, |node| node.after.clone())?)], Ptr::NULL, count)
    }

    cuGraphNodeGetDependencies_v2(node: Raw, out: Ptr<Raw>, data: Ptr<Raw>, count: Ptr<usize>) {
        list(&[(out, with_node(node, |node| node.after.clone())?)], data, count)
    }

    cuGraphNodeGetDependentNodes(node: Raw, out: Ptr<Raw>, count: Ptr<usize>) {
        list(&[(out, dependents(node)?)], Ptr::NULL, count)
    }

    cuGraphNodeGetDependentNodes_v2(node: Raw, out: Ptr<Raw>, data: Ptr<Raw>, count: Ptr<usize>) {
        list(&[(out, dependents(node)?)], data, count)
    }
}
