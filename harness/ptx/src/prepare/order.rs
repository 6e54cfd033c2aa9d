//! Orders a function's blocks, and drops those that cannot be reached.
//!
//! Lanes that have parted meet again because those at the lowest address run first. For that, each
//! loop must be in one piece, and a block must follow all that lead to it, other than by a loop.

use crate::ir::{BasicBlock, IrFunction, Terminator, TerminatorKind};

/// Deeper loops are left as they come, which is still right, so that the time stays linear.
const DEEPEST_LOOP: usize = 64;

/// Blocks that can all reach each other. The first is where they are entered.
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
            // Until it is known, so that an empty loop ends the chain.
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

/// Makes all lanes wait for each other at the end of each turn of a loop.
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
    /// With its place among the blocks that are in no component yet.
    Open(usize),
}

struct SearchStep {
    block: usize,
    place: usize,
    lowest: usize,
    successors: Vec<usize>,
}

impl ComponentSearch {
    /// Adds the components that are left of `whole` without its edges back, from last to first.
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
        // What is visited last comes first, so this keeps the order of the text where it may.
        let mut successors = blocks[block].end.successors.clone();
        successors.sort_unstable();
        SearchStep { block, place, lowest: place, successors }
    }
}
