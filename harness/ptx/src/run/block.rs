//! A block: its shared memory, its barriers, and a turn for each of its warps.

use super::LaneResult;
use super::calls::SpareFrames;
use super::execute::WarpContext;
use super::grid::Grid;
use super::memory::{Regions, WarpMemory};
use super::waiting::Arrival;
use super::warp::{Pause, TurnEnd, Warp};
use crate::raw::{OwnedMemory, Plane, Vector, VectorWork, with_vectors};
use crate::{Error, FaultLocation, KernelFault, UndefinedResult};

pub struct ThreadBlock<'a> {
    index: [u32; 3],
    /// It is not cleared between blocks, as on a GPU.
    shared: OwnedMemory,
    members: Vec<ResidentWarp<'a>>,
    barriers: [BlockBarrier; 16],
    /// How many warps have not ended.
    alive: u32,
}

struct ResidentWarp<'a> {
    warp: Warp<'a>,
    local: Vec<Plane>,
    waits_at: Option<usize>,
    follows_barrier: bool,
}

#[derive(Clone, Copy, Default)]
struct BlockBarrier {
    /// How many warps have arrived, and how many of those wait.
    arrived: u32,
    waiting: u32,
    expected: u32,
    votes: [u32; 2],
}

/// Allocations and caches that a worker reuses for all the blocks that it runs.
pub struct Resources<'a> {
    pub regions: Regions<'a>,
    pub frames: SpareFrames<'a>,
    pub locals: Vec<Vec<Plane>>,
    pub undefined: UndefinedResult,
}

struct OneTurn<'t, 'm, 'a>(&'t mut Warp<'a>, &'t mut WarpContext<'m, 'a>, &'t mut SpareFrames<'a>);

impl VectorWork for OneTurn<'_, '_, '_> {
    type Output = LaneResult<TurnEnd>;

    fn run<V: Vector>(self) -> LaneResult<TurnEnd> {
        V::enter(
            #[inline(always)]
            || self.0.turn::<V>(self.1, self.2),
        )
    }
}

impl<'a> ThreadBlock<'a> {
    pub fn new(grid: &Grid) -> Self {
        let member = |_| ResidentWarp {
            warp: Warp::new(),
            local: Vec::new(),
            waits_at: None,
            follows_barrier: false,
        };
        let (shared, members) =
            (OwnedMemory::new(grid.shared_size), grid.threads.iter().map(member).collect());
        Self { index: [0; 3], shared, members, barriers: Default::default(), alive: 0 }
    }

    /// Starts the block with this index. `self` must be new, or have ended.
    pub fn start(&mut self, index: [u32; 3], grid: &Grid) {
        (self.index, self.barriers, self.alive) =
            (index, Default::default(), self.members.len() as u32);
        for (first, member) in (0..).step_by(32).zip(&mut self.members) {
            member.warp.alive = !u32::MAX.unbounded_shl(grid.threads_in_block - first);
        }
    }

    pub fn has_ended(&self) -> bool {
        self.alive == 0
    }

    /// Gives a turn to each warp that can run. Returns the busiest [`Pause`] among the warps that
    /// paused, and whether any warp made progress in another way.
    pub fn round(
        &mut self,
        grid: &'a Grid<'a>,
        resources: &mut Resources<'a>,
    ) -> Result<(Option<Pause>, bool), Error> {
        let (mut pause, mut has_moved) = (None, false);
        for index in 0..self.members.len() {
            if self.members[index].warp.alive == 0 || self.members[index].waits_at.is_some() {
                continue;
            }
            match self.turn(index, grid, resources)? {
                TurnEnd::Paused(now) => pause = pause.max(Some(now)),
                TurnEnd::Arrived(arrival) => {
                    self.arrive(index, arrival);
                    has_moved = true;
                }
                TurnEnd::Yielded => has_moved = true,
                TurnEnd::Ended => {
                    resources.locals.push(std::mem::take(&mut self.members[index].local));
                    self.alive -= 1;
                    for barrier in 0..self.barriers.len() {
                        self.try_to_open(barrier);
                    }
                    has_moved = true;
                }
            }
        }
        if pause.is_none() && !has_moved {
            let stuck = |(index, member): (usize, &ResidentWarp)| {
                Some((index, member.warp.waiting.any_at_barrier()?))
            };
            let (warp, (lane, frame)) =
                self.members.iter().enumerate().find_map(stuck).unwrap_or_default();
            return Err(self.error(KernelFault::Deadlock, warp, lane, frame, grid));
        }
        Ok((pause, has_moved))
    }

    fn turn(
        &mut self,
        index: usize,
        grid: &'a Grid<'a>,
        resources: &mut Resources<'a>,
    ) -> Result<TurnEnd, Error> {
        let ResidentWarp { warp, local, follows_barrier, .. } = &mut self.members[index];
        if local.is_empty() {
            *local = resources.locals.pop().unwrap_or_default();
        }
        let mut context = WarpContext {
            grid,
            memory: WarpMemory {
                regions: &mut resources.regions,
                shared: self.shared.region(0, true),
                parameters: grid.parameters.region(0, false),
                local,
                stack: 0..0,
                has_written: false,
                has_read_shared: false,
            },
            undefined: &mut resources.undefined,
            block: self.index,
            warp: index,
            alive: warp.alive,
            effort: warp.effort,
            follows_barrier: std::mem::take(follows_barrier),
        };
        let turn = with_vectors(
            grid.launch.vector_bits,
            OneTurn(warp, &mut context, &mut resources.frames),
        );
        warp.end_turn(&context);
        let frame = warp.calls.current;
        turn.map_err(|failed| self.error(failed.fault, index, failed.lane, frame, grid))
    }

    fn error(
        &self,
        fault: KernelFault,
        warp: usize,
        lane: usize,
        frame: usize,
        grid: &Grid,
    ) -> Error {
        let function = self.members[warp].warp.calls.function(frame).unwrap_or(grid.kernel);
        let function = grid.program.functions[function].header.name.clone();
        let thread = grid.threads[warp].each_ref().map(|axis| axis.0[lane]);
        Error { fault, place: Some(FaultLocation { function, block: self.index, thread }) }
    }

    fn arrive(&mut self, index: usize, arrival: Arrival) {
        let (barrier, member) = (&mut self.barriers[arrival.barrier], &mut self.members[index]);
        barrier.arrived += 1;
        barrier.expected = arrival.expected;
        barrier.votes = [0, 1].map(|side| barrier.votes[side].wrapping_add(arrival.votes[side]));
        if arrival.waits {
            barrier.waiting += 1;
            member.waits_at = Some(arrival.barrier);
        } else {
            member.warp.waiting.pass_barrier(arrival.barrier, [0; 2], &mut member.warp.calls);
        }
        self.try_to_open(arrival.barrier);
    }

    /// A barrier counts whole warps, and never waits for those that have ended.
    fn try_to_open(&mut self, index: usize) {
        let BlockBarrier { arrived, waiting, expected, votes } = self.barriers[index];
        let needed = if expected == 0 { self.alive } else { expected.div_ceil(32) };
        if arrived == 0 || (arrived < needed && waiting < self.alive) {
            return;
        }
        self.barriers[index] = BlockBarrier::default();
        for member in self.members.iter_mut().filter(|member| member.waits_at == Some(index)) {
            (member.waits_at, member.follows_barrier) = (None, waiting > 1);
            member.warp.waiting.pass_barrier(index, votes, &mut member.warp.calls);
        }
    }
}
