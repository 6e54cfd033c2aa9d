//! The frames of a warp's calls.

use super::execute::WarpContext;
use super::frame::{Frame, Paths, Resumption};
use super::grid::Grid;
use super::memory::STACK_LIMIT;
use super::{LaneResult, first_lane};
use crate::KernelFault;
use crate::code::PlaneIndex;
use crate::hash::Map;
use crate::raw::{Plane, Vector};

/// A GPU gives every thread this much stack, so a kernel that overruns a small local array works
/// there and must work here too. SP1's `grindKernel` is one.
const LEAST_STACK: u32 = 1024;
/// Recursion on a GPU cannot go much deeper, even with the largest stack.
const MOST_FRAMES: usize = 1 << 16;
/// Enough planes to fill a GPU's largest stack twice.
const MOST_PLANES: usize = 2 * STACK_LIMIT as usize / 4;

/// Frames that are not in use, by function. Their constants are filled in already.
pub type SpareFrames<'a> = Map<usize, Vec<Box<Frame<'a>>>>;

/// A warp's frames, each after its caller's. Diverged lanes may be in different calls at once.
#[derive(Default)]
pub struct Calls<'a> {
    frames: Vec<Option<Box<Frame<'a>>>>,
    planes: usize,
    /// The frame that ran last.
    pub current: usize,
}

impl<'a> Calls<'a> {
    pub fn frame(&mut self, index: usize) -> &mut Frame<'a> {
        self.frames[index].as_mut().expect("a frame stays while it has lanes")
    }

    pub fn function(&self, index: usize) -> Option<usize> {
        Some(self.frames.get(index)?.as_ref()?.function)
    }

    #[inline(always)]
    pub fn resume<'p, V: Vector>(
        &mut self,
        then: Resumption,
        results: impl IntoIterator<Item = &'p Plane>,
        mask: u32,
    ) {
        let frame = self.frame(then.frame);
        if !then.results.is_empty() {
            frame.set::<V>(then.results, results, mask);
        }
        frame.paths.add(then.pc, mask);
    }

    /// The deepest frame that can run, so that lanes return from a call before the others continue.
    #[inline(always)]
    pub fn runnable(&self) -> Option<usize> {
        self.frames.iter().rposition(|it| it.as_ref().is_some_and(|it| it.paths.lowest().is_some()))
    }

    #[inline(always)]
    pub fn push(&mut self, frame: Box<Frame<'a>>) -> Result<(), KernelFault> {
        let after = frame.caller.map_or(0, |caller| caller.frame + 1);
        self.planes += frame.planes.len();
        if self.frames.len() >= MOST_FRAMES || self.planes > MOST_PLANES {
            return Err(KernelFault::StackOverflow);
        }
        match self.frames[after..].iter_mut().find(|it| it.is_none()) {
            Some(free) => *free = Some(frame),
            None => self.frames.push(Some(frame)),
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    /// Returns the lanes of `mask` to the caller, with the values in `results`.
    #[inline(always)]
    pub fn return_to_caller<V: Vector>(&mut self, index: usize, results: &[PlaneIndex], mask: u32) {
        let callee = self.frames[index].take().expect("it is running");
        let caller = callee.caller.expect("only a kernel has no caller, and it does not return");
        self.resume::<V>(caller, results.iter().map(|&slot| callee.plane(slot)), mask);
        self.frames[index] = Some(callee);
    }

    /// Removes lanes from a frame, and releases the frame if they were its last.
    #[inline(always)]
    pub fn leave(&mut self, index: usize, mask: u32, spare: &mut SpareFrames<'a>) {
        self.frame(index).lanes &= !mask;
        if let Some(frame) = self.frames[index].take_if(|frame| frame.lanes == 0) {
            self.planes -= frame.planes.len();
            spare.entry(frame.function).or_default().push(frame);
            while self.frames.pop_if(|last| last.is_none()).is_some() {}
        }
    }
}

/// A frame for the lanes of `mask`, whose stack starts above `stack_end`.
#[inline(always)]
pub fn new_frame<'a>(
    function: usize,
    mask: u32,
    stack_end: u32,
    context: &mut WarpContext<'_, 'a>,
    spare: &mut SpareFrames<'a>,
) -> LaneResult<Box<Frame<'a>>> {
    let mut frame = match spare.get_mut(&function).and_then(Vec::pop) {
        Some(frame) => frame,
        None => build_frame(function, first_lane(mask), context)?,
    };
    let start = stack_end.next_multiple_of(frame.code.needs.stack_align.max(16));
    let size = match frame.code.needs.stack_size {
        size @ 1.. if function == context.grid.kernel => size.max(LEAST_STACK),
        size => size,
    };
    (frame.lanes, frame.caller, frame.stack) = (mask, None, start..start + size);
    if frame.stack.end > STACK_LIMIT {
        return Err(KernelFault::StackOverflow.in_lane(first_lane(mask)));
    }
    frame.paths.add(0, mask);
    Ok(frame)
}

#[inline(never)]
fn build_frame<'a>(
    function: usize,
    lane: usize,
    context: &mut WarpContext<'_, 'a>,
) -> LaneResult<Box<Frame<'a>>> {
    let grid: &Grid = context.grid;
    let code = grid.program.code(function).map_err(|fault| fault.in_lane(lane))?;
    let mut planes = vec![Plane::default(); code.planes];
    for &(slot, constant) in &code.constants {
        planes[usize::from(slot)] = grid.constant(constant, lane, &mut context.memory)?;
    }
    let paths = Paths::default();
    Ok(Box::new(Frame { function, code, planes, paths, lanes: 0, caller: None, stack: 0..0 }))
}
