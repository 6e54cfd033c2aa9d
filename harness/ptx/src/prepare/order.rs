//! Orders a function's blocks, and drops the unreachable ones.
//!
//! Lanes that have diverged reconverge because those at the lowest address always run first. For
//! that to work, each loop must be contiguous, and a block must come after all its predecessors,
//! except those that reach it by a loop's back edge.

use crate::ir::{BasicBlock, IrFunction, Terminator, TerminatorKind};

/// Loops nested deeper than this are not reordered, to keep the time linear. They still run
/// correctly.
const DEEPEST_LOOP: usize = 64;

/// A strongly connected component. Its first block is its entry.
struct Component {
    blocks: Vec<usize>,
    depth: usize,
}

pub fn order(function: &mut IrFunction) {
    let mut blocks = std::mem::take(&mut function.blocks);
    skip_empty_blocks(&mut blocks);
    let (mut order, mut search) = (Vec::new(), ComponentSearch::default());
    let mut waiting = vec![Component { blocks: (0..blocks.len()).collect(), depth: 0 }];
    while let Some(mut component) = waiting.pop() {
        if component.blocks.len() == 1 || component.depth > DEEPEST_LOOP {
            order.extend(component.blocks);
        } else {
            join_back_edges(&mut blocks, &mut component.blocks);
            search.split(&blocks, &component, &mut waiting);
        }
    }
    let mut place = vec![0; blocks.len()];
    for (new, &old) in order.iter().enumerate() {
        place[old] = new;
    }
    for old in order {
        let mut block = std::mem::take(&mut blocks[old]);
        for successor in &mut block.end.successors {
            *successor = place[*successor];
        }
        function.blocks.push(block);
    }
}

fn skip_empty_blocks(blocks: &mut [BasicBlock]) {
    let mut targets: Vec<Option<usize>> = vec![None; blocks.len()];
    let mut chain = Vec::new();
    for start in 0..blocks.len() {
        let mut at = start;
        while targets[at].is_none() {
            // A placeholder for the real target, so that an empty loop ends the chain.
            targets[at] = Some(at);
            chain.push(at);
            let BasicBlock { instructions, assignments, end } = &blocks[at];
            if instructions.is_empty() && assignments.is_empty() && end.kind == TerminatorKind::Jump
            {
                at = end.successors.first().copied().unwrap_or(at);
            }
        }
        for link in chain.drain(..) {
            targets[link] = targets[at];
        }
    }
    for successor in blocks.iter_mut().flat_map(|block| &mut block.end.successors) {
        *successor = targets[*successor].unwrap_or(*successor);
    }
}

/// Gives a loop a single back edge, so that its lanes reconverge after each iteration.
fn join_back_edges(blocks: &mut Vec<BasicBlock>, members: &mut Vec<usize>) {
    let (header, latch) = (members[0], blocks.len());
    let goes_back = |member: &&usize| blocks[**member].end.successors.contains(&header);
    if members.iter().filter(goes_back).count() < 2 {
        return;
    }
    for &member in members.iter() {
        for successor in blocks[member].end.successors.iter_mut().filter(|it| **it == header) {
            *successor = latch;
        }
    }
    blocks.push(BasicBlock { end: Terminator::jump(header), ..BasicBlock::default() });
    members.push(latch);
}

/// Tarjan's search for strongly connected components, without recursion.
#[derive(Default)]
struct ComponentSearch {
    states: Vec<SearchState>,
}

#[derive(Clone, Copy, PartialEq)]
enum SearchState {
    Outside,
    Unseen,
    /// Seen but in no component yet. Holds the block's position on Tarjan's stack.
    Open(usize),
}

struct SearchStep {
    block: usize,
    place: usize,
    lowest: usize,
    successors: Vec<usize>,
}

impl ComponentSearch {
    /// Ignores the back edges to the entry of `whole`, and adds the components that remain to
    /// `found`, last first.
    fn split(&mut self, blocks: &[BasicBlock], whole: &Component, found: &mut Vec<Component>) {
        self.states.resize(blocks.len(), SearchState::Outside);
        for &block in &whole.blocks {
            self.states[block] = SearchState::Unseen;
        }
        let (header, mut open, mut path) = (whole.blocks[0], Vec::new(), Vec::new());
        path.push(self.visit(header, blocks, &mut open));
        while let Some(visit) = path.last_mut() {
            if let Some(next) = visit.successors.pop() {
                match self.states[next] {
                    SearchState::Unseen => path.push(self.visit(next, blocks, &mut open)),
                    SearchState::Open(place) if next != header => {
                        visit.lowest = visit.lowest.min(place)
                    }
                    _ => {}
                }
                continue;
            }
            let SearchStep { block, place, lowest, .. } = *visit;
            path.pop();
            if let Some(parent) = path.last_mut() {
                parent.lowest = parent.lowest.min(lowest);
            }
            if lowest == place {
                debug_assert_eq!(open[place], block);
                let blocks = open.split_off(place);
                for &block in &blocks {
                    self.states[block] = SearchState::Outside;
                }
                found.push(Component { blocks, depth: whole.depth + 1 });
            }
        }
    }

    fn visit(&mut self, block: usize, blocks: &[BasicBlock], open: &mut Vec<usize>) -> SearchStep {
        let place = open.len();
        self.states[block] = SearchState::Open(place);
        open.push(block);
        // The block visited last is placed first, so this keeps the source's order where possible.
        let mut successors = blocks[block].end.successors.clone();
        successors.sort_unstable();
        SearchStep { block, place, lowest: place, successors }
    }
}
