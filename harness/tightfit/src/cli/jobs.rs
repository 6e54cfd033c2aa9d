//! `--jobs`, for the commands that make many runs.

use std::num::NonZeroUsize;
use std::thread;

use clap::Args;

use crate::scenario::{Case, Choice};
use crate::target::Place;

#[derive(Args, Clone, Copy)]
pub struct Jobs {
    /// How many runs may go on at once; those on a GPU take turns [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = parse)]
    jobs: Option<NonZeroUsize>,
    /// How many jobs one case can keep busy, if that is known.
    #[arg(skip)]
    width: Option<usize>,
}

fn parse(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.trim().parse().map_err(|_| "write a whole number, 1 or more")
}

impl Jobs {
    pub fn count(self) -> usize {
        self.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    pub fn with_width(self, width: Option<usize>) -> Self {
        Self { width, ..self }
    }

    /// Cases that can each use several jobs take turns, so that none idles when a short one ends.
    pub fn cases_at_once(self, jobs: usize) -> usize {
        jobs.div_ceil(self.width.unwrap_or(1).max(1))
    }

    /// For runs of the same case, whose services would want the same port or socket.
    pub fn for_repeating(self, case: &Case, choice: &Choice) -> usize {
        let has_services = self.jobs.is_none() && !case.plan.services.is_empty();
        let takes_turns = *choice == Choice::Live(Place::Gpu) || !case.plan.exclusive.is_empty();
        if has_services || takes_turns { 1 } else { self.count() }
    }
}
