//! One warp's turn: which of its lanes run next, and their calls, returns and exits.

use super::calls::{Calls, SpareFrames, new_frame};
use super::execute::{Effort, FUEL, StopReason, WarpContext, execute};
use super::frame::{Path, Resumption, lanes_with, truths};
use super::waiting::{Arrival, BlockedLanes};
use super::{LaneResult, collective, first_lane, service};
use crate::KernelFault;
use crate::address::{FUNCTIONS, join};
use crate::code::{ControlSite, SiteAction};
use crate::raw::Vector;

const FUEL_FOR_SITE: i32 = 16;

/// Lanes are parked when their `wait_score` reaches this, even if they seem to be working. Each
/// pause adds to the score, and adds more if the lanes seem to be waiting.
const YIELD_THRESHOLD: u32 = 1024;
const COST_OF_POLLING: u32 = YIELD_THRESHOLD / 32;

pub struct Warp<'a> {
    pub alive: u32,
    pub effort: Effort,
    pub calls: Calls<'a>,
    pub waiting: BlockedLanes<'a>,
    has_written: bool,
    /// The hash of its variables at the last pause.
    fingerprint: u64,
    wait_score: u32,
}

pub enum TurnEnd {
    Ended,
    Arrived(Arrival),
    Yielded,
    Paused(Pause),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pause {
    /// The warp can make no progress until another thread writes.
    Idle,
    /// The warp reads what other threads write, and may be waiting for them.
    Polling,
    Working,
}

impl<'a> Warp<'a> {
    pub fn new() -> Self {
        let (calls, waiting) = (Calls::default(), BlockedLanes::default());
        Self {
            alive: 0,
            effort: Effort::FRESH,
            calls,
            waiting,
            has_written: false,
            fingerprint: 0,
            wait_score: 0,
        }
    }

    /// Runs until all lanes have exited or wait at a barrier, or until other warps should have a
    /// turn.
    #[inline(always)]
    pub fn turn<V: Vector>(
        &mut self,
        context: &mut WarpContext<'_, 'a>,
        spare: &mut SpareFrames<'a>,
    ) -> LaneResult<TurnEnd> {
        // The frame is taken only now, so warps that never wait reuse one, which stays in the
        // cache.
        if self.calls.is_empty() {
            let frame = new_frame(context.grid.kernel, self.alive, 0, context, spare)?;
            self.calls.push(frame).map_err(|fault| fault.in_lane(0))?;
            (context.effort, self.wait_score) = (Effort::FRESH, 0);
        }
        let mut pause = None;
        loop {
            let Some(index) = self.calls.runnable() else {
                if self.alive == 0 {
                    return Ok(TurnEnd::Ended);
                } else if self.waiting.unpark(&mut self.calls) {
                    return Ok(TurnEnd::Paused(pause.unwrap_or(Pause::Working)));
                } else if self.waiting.release_unmet(&mut self.calls, context.undefined) {
                    continue;
                }
                self.wait_score = 0;
                return Ok(TurnEnd::Arrived(
                    self.waiting.arrival().expect("every lane waits for something"),
                ));
            };
            self.calls.current = index;
            let frame = self.calls.frame(index);
            (context.alive, context.memory.stack) = (self.alive, frame.stack.clone());
            // Recursion and `brx` can loop for ever without a backward branch.
            let stop = match context.effort.fuel < -FUEL {
                true => StopReason::OutOfFuel,
                false => V::enter(
                    #[inline(always)]
                    || execute::<V>(frame, context),
                )?,
            };
            frame.stack.end = context.memory.stack.end;
            match stop {
                StopReason::At(site, path) => {
                    context.effort.fuel -= FUEL_FOR_SITE;
                    self.site::<V>(index, site, path, context, spare)?;
                }
                StopReason::Yielded => return Ok(TurnEnd::Yielded),
                StopReason::OutOfFuel => {
                    let (now, is_parked) = self.pause(index, context);
                    if !is_parked {
                        self.waiting.unpark(&mut self.calls);
                        return Ok(TurnEnd::Paused(now));
                    }
                    pause = pause.max(Some(now));
                }
            }
        }
    }

    /// Classifies what the running lanes are doing, and parks them if they may be waiting for other
    /// lanes. Also returns whether it parked them.
    fn pause(&mut self, index: usize, context: &mut WarpContext) -> (Pause, bool) {
        let Effort { has_polled, has_slept, .. } =
            std::mem::replace(&mut context.effort, Effort::FRESH);
        let has_written =
            std::mem::take(&mut context.memory.has_written) | std::mem::take(&mut self.has_written);
        let frame = self.calls.frame(index);
        let mut pause = if has_polled { Pause::Polling } else { Pause::Working };
        if has_polled && !has_written {
            let before = std::mem::replace(&mut self.fingerprint, frame.fingerprint());
            if has_slept || before == self.fingerprint {
                pause = Pause::Idle;
            }
        }
        self.wait_score += match pause {
            Pause::Idle => YIELD_THRESHOLD,
            Pause::Polling => COST_OF_POLLING,
            Pause::Working => 1,
        };
        if self.wait_score < YIELD_THRESHOLD {
            return (pause, false);
        }
        self.wait_score = 0;
        let Path { pc, mask } = frame.paths.take_lowest().expect("the tired lanes are the lowest");
        self.waiting.park(Resumption { frame: index, pc, results: &[] }, mask);
        (pause, true)
    }

    /// Remembers what the warp did in a turn, for its next pause.
    pub fn end_turn(&mut self, context: &WarpContext) {
        self.effort = context.effort;
        self.has_written |= context.memory.has_written;
    }

    #[inline(always)]
    fn site<V: Vector>(
        &mut self,
        index: usize,
        site: &'a ControlSite,
        Path { pc, mask }: Path,
        context: &mut WarpContext<'_, 'a>,
        spare: &mut SpareFrames<'a>,
    ) -> LaneResult {
        let (frame, then) =
            (self.calls.frame(index), Resumption { frame: index, pc, results: &site.results });
        match &site.action {
            SiteAction::Call(function) => {
                self.call::<V>(*function, site, then, mask, context, spare)?
            }
            SiteAction::CallPointer => self.call_pointers::<V>(site, then, mask, context, spare)?,
            SiteAction::Return => {
                self.calls.return_to_caller::<V>(index, &site.sources, mask);
                self.calls.leave(index, mask, spare);
            }
            SiteAction::Exit => {
                let mut next = Some(index);
                while let Some(index) = next {
                    next = self.calls.frame(index).caller.map(|caller| caller.frame);
                    self.calls.leave(index, mask, spare);
                }
                self.alive &= !mask;
                self.waiting.meet(self.alive, &mut self.calls, context.undefined);
            }
            SiteAction::Table => {
                let mut left = mask;
                while left != 0 {
                    let (lane, indices) = (first_lane(left), frame.plane(site.sources[0]));
                    let (index, same) =
                        (indices.0[lane], lanes_with::<V>(indices, indices.0[lane]) & left);
                    let outside = || KernelFault::BadCall { address: index.into() }.in_lane(lane);
                    frame.paths.add(*site.targets.get(index as usize).ok_or_else(outside)?, same);
                    left &= !same;
                }
            }
            SiteAction::Barrier { waits } => {
                let word = |index: usize| frame.plane(site.sources[index]).0[first_lane(mask)];
                let truths = truths::<V>(frame.plane(site.sources[2]));
                let votes = [(mask & truths).count_ones(), (mask & !truths).count_ones()];
                let arrival = Arrival {
                    barrier: word(0) as usize % 16,
                    expected: word(1),
                    waits: *waits,
                    votes,
                };
                self.waiting.wait_for_barrier(then, mask, arrival);
            }
            SiteAction::Collective(kind) => {
                self.waiting.wait_for_lanes(
                    then,
                    mask,
                    *kind,
                    collective::sources(site, &frame.planes),
                );
                self.waiting.meet(self.alive, &mut self.calls, context.undefined);
            }
            SiteAction::Service(service) => {
                service::serve(*service, site, frame, mask, context)?;
                frame.paths.add(pc, mask);
            }
            SiteAction::Fail(fault) => return Err(fault.clone().in_lane(first_lane(mask))),
        }
        Ok(())
    }

    #[inline(always)]
    fn call<V: Vector>(
        &mut self,
        function: usize,
        site: &ControlSite,
        then: Resumption<'a>,
        mask: u32,
        context: &mut WarpContext<'_, 'a>,
        spare: &mut SpareFrames<'a>,
    ) -> LaneResult {
        let caller = self.calls.frame(then.frame);
        let mut callee = new_frame(function, mask, caller.stack.end, context, spare)?;
        let code = callee.code;
        callee.set::<V>(
            &code.parameters,
            site.sources.iter().map(|&slot| caller.plane(slot)),
            mask,
        );
        callee.caller = Some(then);
        self.calls.push(callee).map_err(|fault| fault.in_lane(first_lane(mask)))
    }

    #[inline(always)]
    fn call_pointers<V: Vector>(
        &mut self,
        site: &ControlSite,
        then: Resumption<'a>,
        mut left: u32,
        context: &mut WarpContext<'_, 'a>,
        spare: &mut SpareFrames<'a>,
    ) -> LaneResult {
        while left != 0 {
            let (frame, lane) = (self.calls.frame(then.frame), first_lane(left));
            let [low, high] =
                [2, 1].map(|back| frame.plane(site.sources[site.sources.len() - back]));
            let (function, tag) = (low.0[lane], high.0[lane]);
            let found = context.grid.program.functions.get(function as usize);
            if tag != FUNCTIONS || found.is_none_or(|found| found.header.is_kernel) {
                return Err(KernelFault::BadCall { address: join(function, tag) }.in_lane(lane));
            }
            let same = lanes_with::<V>(low, function) & lanes_with::<V>(high, tag) & left;
            self.call::<V>(function as usize, site, then, same, context, spare)?;
            left &= !same;
        }
        Ok(())
    }
}
