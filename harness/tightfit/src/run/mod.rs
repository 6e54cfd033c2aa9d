//! Carrying out a plan: stage it, run its programs, and gather the trace.

mod ballast;
mod controls;
pub mod guard;
mod inputs;
mod look_ups;
mod merge;
pub mod origin;
pub mod output;
mod plan;
mod recorded;
mod service;
mod stage;
mod supervised;
mod symbols;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use ballast::Ballast;
use controls::HeadStart;
pub use controls::SharedControls;
use guard::Guard;
use output::Stream;
pub use plan::{Plan, Program, Ready, Service, Streams};
use recorded::RecordedRun;
use stage::{Gpu, Stage};
use supervised::{Role, SupervisedCommand};
use symbols::Symbols;
use tightfit_model::Setup;
use tightfit_protocol::files;
use tightfit_protocol::ledger::Summary;

use crate::host::interrupt::{self, WaitResult, wait_until};
use crate::host::{host, lock};
use crate::outcome::Outcome;
use crate::target::Place;
use crate::text::log::log;
use crate::trace::controls::Controls;
use crate::trace::{Ending, Header, ProcessStatus};

/// How long to wait for a refused service to exit. One that is still alive by then has recovered.
const SETTLING: Duration = Duration::from_secs(1);

/// How many small allocations get a call stack. A test at a small size takes only small buffers,
/// and the gate must name the line of one that grew.
const SMALL_STACKS: u32 = 10_000;

pub struct FinishedRun {
    pub outcome: Outcome,
    /// Standard output and standard error: the command's first, then each service's.
    pub output: Vec<[Stream; 2]>,
    pub trace: PathBuf,
    /// Holds the trace of a live run.
    trace_holder: Option<(Stage, Option<fs::File>)>,
}

impl FinishedRun {
    pub fn replayed(outcome: Outcome, trace: PathBuf) -> Self {
        Self { outcome, output: Vec::new(), trace, trace_holder: None }
    }

    pub fn torch_snapshot(&self) -> Option<PathBuf> {
        self.trace_holder.as_ref()?.0.torch_snapshot()
    }
}

pub fn run(plan: &Plan, on: Place) -> Result<FinishedRun> {
    let head_start = HeadStart::prepare(plan, on);
    let first = record(plan, on, &|stage| {
        if let Some(it) = &head_start {
            it.start_if_due(stage);
        }
        false
    })?;
    controls::check(plan, on, first, head_start)?.finish(plan)
}

/// Polled while the command runs. If it returns true, the command is stopped as timed out.
type Watch<'a> = &'a (dyn Fn(&Stage) -> bool + Sync);

/// Runs the programs once. The trace has no names of functions yet.
fn record(plan: &Plan, on: Place, watch: Watch) -> Result<RecordedRun> {
    plan.target.check()?;
    if let Some(lack) = host().lacks(on) {
        bail!("cannot run on {on}: {lack}");
    }
    // The first call installs the signal handlers, so that from here on an interruption lets us
    // clean up.
    interrupt::interrupted();
    let cards = if on == Place::Gpu { plan.target.devices.len() } else { 0 };
    let locks = lock::acquire(&plan.exclusive, cards)?;
    let (ballast, on_what_is_left) = plan.ballast.then(|| Ballast::fill(plan)).transpose()?.unzip();
    let plan = on_what_is_left.as_ref().unwrap_or(plan);
    let gpu = if on == Place::Gpu { Gpu::choose(plan)? } else { Gpu::default() };
    for device in plan.target.devices.iter().map(|it| &it.device) {
        log!(
            "running {on} as {} with {}; the filler is {:#x}",
            device.name,
            device.memory,
            plan.filler
        );
    }
    let mut stage = Stage::new(&setup(plan, on, &gpu), gpu)?;
    if plan.computes_lone_threads {
        stage.set_default("TIGHTFIT_SINGLE_THREAD_KERNELS", "1");
    }
    if plan.keeps_torch_snapshot {
        stage.ask_for_torch_snapshots();
    }
    let guard = Guard::raise(&mut stage, plan, on)?;
    for name in &locks.names {
        stage.prepend(lock::HELD_VARIABLE, name);
    }
    for folder in plan.program_folders.iter().rev() {
        stage.prepend("PATH", folder);
    }
    let (started, kills) = (Instant::now(), kills_for_memory());
    let (mut ending, output) = guard.around(&stage, || run_programs(&stage, plan, watch))?;
    ending.ballast_held = ballast.map(Ballast::release);
    let mut statuses = ending.command.iter().chain(ending.processes.values());
    ending.host_ran_out = kills_for_memory() != kills
        && statuses.any(|it| matches!(it, ProcessStatus::Killed(9) | ProcessStatus::Exited(137)));
    guard.lower(&mut stage, &mut ending)?;
    drop(locks);
    let ledger = ledger(&stage);
    ending.incomplete |= ledger.incomplete;
    ending.escaped = ledger.escaped;
    let panics = fs::read_to_string(stage.path(files::PANICS)).unwrap_or_default();
    ending.panic = panics.lines().next().map(str::to_owned);
    if let Some(status) = ending.command {
        log!("the command {status}, and {} of its processes reached a shim", ledger.journals);
    }
    let (header, took, trace) = (header(plan, on), started.elapsed(), stage.path("trace"));
    let mut recorded =
        RecordedRun { stage, header, ending, ledger, output, took, trace, in_memory: None };
    recorded.write_trace(Symbols::none)?;
    Ok(recorded)
}

/// How many processes the system has ever killed for a lack of memory.
fn kills_for_memory() -> Option<u64> {
    let counts = fs::read_to_string("/proc/vmstat").ok()?;
    counts.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}

fn header(plan: &Plan, on: Place) -> Header {
    Header {
        ran_on: on,
        target: plan.target.clone(),
        uncapped: plan.uncapped,
        fault: plan.fault.clone(),
        had_opencl_driver: host().opencl_driver(on).is_some(),
        computed_cuda: on == Place::Cpu && !plan.cuda_runs_dry,
        origin: None,
        controls: Controls { filler: plan.filler, ..Controls::default() },
        constants: (plan.target.devices.iter())
            .map(|it| {
                it.device.constants.named().map(|(name, value)| (name.into(), value)).collect()
            })
            .collect(),
    }
}

fn setup(plan: &Plan, on: Place, gpu: &Gpu) -> Setup {
    let pause = |ready: &Ready| match ready {
        Ready::PausedAt(trigger) => Some(trigger.into()),
        _ => None,
    };
    Setup {
        target: plan.target.for_model(),
        place: on.into(),
        enforce: !plan.uncapped,
        opencl_driver: host().opencl_driver(on).map(str::to_owned),
        fault: plan.fault.as_ref().map(Into::into),
        pauses: plan.services.iter().map(|service| pause(&service.ready)).collect(),
        record_sites: plan.record_sites,
        small_stacks: if plan.symbols { SMALL_STACKS } else { 0 },
        host_cards: gpu.uuids(),
        strict_shared_memory: plan.strict_shared_memory,
        filler: plan.filler,
        threads_take_turns: plan.threads_take_turns,
        takes_bounds: plan.takes_bounds,
        computes_cuda: on == Place::Cpu && !plan.cuda_runs_dry,
    }
}

fn run_programs(stage: &Stage, plan: &Plan, watch: Watch) -> Result<(Ending, Vec<[Stream; 2]>)> {
    let deadline = plan.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let (mut ending, mut output, mut services) = (Ending::default(), Vec::new(), Vec::new());
    let mut waited = Some(WaitResult::Done);
    while services.len() < plan.services.len() && waited == Some(WaitResult::Done) {
        let mut supervised = service::start(stage, plan, services.len())?;
        waited = service::await_ready(stage, plan, services.len(), &mut supervised, deadline)?;
        services.push(supervised);
    }
    if waited == Some(WaitResult::Done) {
        let mut command = SupervisedCommand::start(
            stage,
            &plan.program,
            Role::Command(plan.input.as_deref()),
            plan.streams,
            plan.look_for.clone(),
        )?;
        waited = match wait_until(deadline, || command.has_ended() || watch(stage)) {
            WaitResult::Done if !command.has_ended() => Some(WaitResult::TimedOut),
            other => Some(other),
        };
        ending.command = Some(command.finish(&mut ending)?);
        output.push(command.output());
    }
    if ledger(stage).refused {
        wait_until(Some(Instant::now() + SETTLING), || {
            services.iter_mut().all(SupervisedCommand::has_ended)
        });
    }
    for mut service in services.into_iter().rev() {
        let status = service.finish(&mut ending)?;
        ending.services.insert(0, status);
        output.push(service.output());
    }
    ending.timed_out = waited == Some(WaitResult::TimedOut);
    ending.interrupted = waited == Some(WaitResult::Interrupted);
    Ok((ending, output))
}

/// A program that tidies the temporary folder can take the ledger or a journal with it.
fn ledger(stage: &Stage) -> Summary {
    let journals = fs::read_dir(stage.path(files::JOURNALS)).map_or(0, Iterator::count);
    Summary::read(&fs::read(stage.path(files::LEDGER)).unwrap_or_default())
        .filter(|ledger| ledger.journals <= journals)
        .unwrap_or(Summary { incomplete: true, refused: true, journals, ..Summary::default() })
}
