//! What the controls of a search have found so far, so that its runs do not repeat them.

use std::collections::BTreeSet;
use std::sync::Mutex;

use super::fillers::FillerEffect;
use super::judged::JudgedRun;
use crate::judge::policy::differing_answer;
use crate::run::{Plan, Program};
use crate::target::Target;
use crate::trace::controls::WorkerPeaks;

/// What the runs of one search share, so that it makes each control once.
#[derive(Debug)]
pub struct SharedControls {
    pub(super) jobs: usize,
    pub(super) cache: Mutex<ControlCache>,
}

impl SharedControls {
    pub fn new(jobs: usize) -> Self {
        Self { jobs, cache: Mutex::default() }
    }
}

#[derive(Debug, Default)]
pub(super) struct ControlCache {
    pub findings: Vec<(ControlScope, FillerEffect)>,
    pub in_turn: Vec<(ControlScope, Vec<WorkerPeaks>)>,
    /// Each with the programs that it ran.
    pub ample: Vec<(Vec<Program>, JudgedRun)>,
}

/// The run that a control was made for.
#[derive(Debug)]
pub(super) struct ControlScope {
    /// `largest` varies them.
    programs: Vec<Program>,
    cards: String,
    target: Target,
    kernels_read: BTreeSet<Option<String>>,
}

impl ControlScope {
    pub fn of(run: &JudgedRun, plan: &Plan) -> Self {
        let (cards, target) = (run.outcome.device_names(), run.target().clone());
        Self { programs: plan.programs(), cards, target, kernels_read: run.kernels_read() }
    }

    /// Whether the control also holds for this run. A program that can tell two cards apart may act
    /// on unknown bytes on only one of them. Different sizes of one card do share a control, and
    /// `fit` checks its answer separately.
    pub fn covers(&self, run: &JudgedRun, plan: &Plan) -> bool {
        let looks_alike = || {
            let reads = run.outcome.reads.iter().copied();
            !run.work.was_refused() && differing_answer(reads, &self.target, run.target()).is_none()
        };
        self.programs == plan.programs()
            && run.kernels_read().is_subset(&self.kernels_read)
            && (self.cards == run.outcome.device_names() || looks_alike())
    }
}

impl ControlCache {
    pub fn finding(&self, run: &JudgedRun, plan: &Plan) -> Option<FillerEffect> {
        if run.work.reads.is_empty() {
            return Some(FillerEffect::NoMore(None));
        }
        let found = self.findings.iter().find(|(scope, _)| scope.covers(run, plan));
        found.map(|(_, finding)| finding.clone())
    }

    /// The position of an ample control for this run: of its own cards, or else of their vendor's.
    pub fn ample_for(&self, run: &JudgedRun, plan: &Plan) -> Option<usize> {
        let vendor = |run: &JudgedRun| run.target().devices[0].device.vendor;
        let usable = self.ample.iter().enumerate().filter(|(_, (programs, ample))| {
            *programs == plan.programs()
                && (vendor(ample), ample.filler()) == (vendor(run), run.filler())
        });
        usable.min_by_key(|(_, (_, ample))| !ample.has_the_cards_of(run)).map(|(at, _)| at)
    }
}
