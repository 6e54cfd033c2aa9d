//! Starts the control with ample memory beside the first run, as soon as it is known to be needed.
//!
//! The other two controls then have a core each when the first run ends.

use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tightfit_model::Api;

use super::plan_from;
use crate::run::guard::{self, Level};
use crate::run::recorded::RecordedRun;
use crate::run::stage::Stage;
use crate::run::{self, Plan, merge};
use crate::target::{AMPLE, Place};

/// A shorter run has little to gain.
const NOT_BEFORE: Duration = Duration::from_millis(500);

pub struct HeadStart {
    prepared: Instant,
    orders: Arc<Orders>,
    thread: Option<JoinHandle<Option<RecordedRun>>>,
}

#[derive(Default)]
struct Orders {
    is_wanted: OnceLock<bool>,
    /// The control's time limit, which is known only when the first run has ended.
    limit: OnceLock<Duration>,
}

impl HeadStart {
    /// `None` where a control could disturb the first run, or see its files half written.
    pub fn prepare(plan: &Plan, on: Place) -> Option<Self> {
        let is_dry = on == Place::Dry || plan.cuda_runs_dry;
        let is_alone =
            plan.search.is_none() && plan.services.is_empty() && plan.exclusive.is_empty();
        let has_a_core = thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
        if !(is_dry && is_alone && has_a_core && plan.kept_writes.is_empty())
            || matches!(guard::level(), Level::Nothing(_))
        {
            return None;
        }
        let target = plan.target.with_ample_memory(AMPLE).ok()?;
        let plan = Plan { target, fault: None, forbids_ports: true, ..plan_from(plan) };
        let orders = Arc::new(Orders::default());
        let given = orders.clone();
        // The thread that watches the first run may be confined, and would pass that on to a new one.
        let thread = thread::Builder::new().spawn(move || {
            let started = given.is_wanted.wait().then(Instant::now)?;
            let is_late = |_: &Stage| given.limit.get().is_some_and(|&it| started.elapsed() > it);
            run::record(&plan, on, &is_late).ok()
        });
        Some(Self { prepared: Instant::now(), orders, thread: Some(thread.ok()?) })
    }

    /// `stage` is the first run's.
    pub fn start_if_due(&self, stage: &Stage) {
        if self.orders.is_wanted.get().is_some() || self.prepared.elapsed() < NOT_BEFORE {
            return;
        }
        let ledger = run::ledger(stage);
        // OpenCL's results may be real, and such a run is never repeated unasked.
        if (ledger.read_the_size || ledger.refused)
            && let Some(apis) = merge::apis_at_work(stage.folder()).filter(|it| !it.is_empty())
        {
            let _ = self.orders.is_wanted.set(apis == [Api::Cuda]);
        }
    }

    /// After the first run. Says whether the control has begun; if not, it never will.
    pub fn has_begun(&self) -> bool {
        *self.orders.is_wanted.get_or_init(|| false)
    }

    /// Waits for the control. `None` if it was refused a port, and so has to be run again alone.
    pub(super) fn finish(mut self, limit: Duration) -> Option<RecordedRun> {
        self.end(limit).filter(|recorded| !recorded.ending.guard.refused_network)
    }

    fn end(&mut self, limit: Duration) -> Option<RecordedRun> {
        self.has_begun();
        let _ = self.orders.limit.set(limit);
        self.thread.take()?.join().ok()?
    }
}

impl Drop for HeadStart {
    fn drop(&mut self) {
        self.end(Duration::ZERO);
    }
}
