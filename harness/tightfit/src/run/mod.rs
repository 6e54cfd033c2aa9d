//! Carrying out a plan: stage it, run its programs, and gather the trace.

pub mod interrupt;
mod kept;
pub mod lock;
pub mod output;
mod service;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use interrupt::{Waited, wait_until};
use kept::{Kept, Role};
use output::Stream;
use tightfit_client::files;
use tightfit_model::Setup;

use crate::card::Ballast;
use crate::host::host;
use crate::outcome::{self, Outcome};
use crate::plan::{On, Plan, Ready};
use crate::stage::Stage;
use crate::trace::{self, Ending, Header, Symbols};

/// How long a refused service gets to die of it, before being alive counts as having recovered.
const SETTLING: Duration = Duration::from_secs(1);

pub struct Finished {
    pub outcome: Outcome,
    /// Standard output and standard error: the command's first, then each service's.
    pub output: Vec<[Stream; 2]>,
    pub trace: PathBuf,
    /// Holds the trace of a live run.
    _stage: Option<Stage>,
}

impl Finished {
    pub fn replayed(outcome: Outcome, trace: PathBuf) -> Self {
        Self { outcome, output: Vec::new(), trace, _stage: None }
    }
}

pub fn run(plan: &Plan, on: On) -> Result<Finished> {
    plan.setting.check()?;
    if let Some(lack) = host().lacks(on) {
        bail!("cannot run on {on}: {lack}");
    }
    // From here on a signal must let us clean up.
    interrupt::interrupted();
    let locks = lock::acquire(plan, on)?;
    let (mut ballast, on_what_is_left) =
        plan.ballast.then(|| Ballast::fill(plan)).transpose()?.unzip();
    let plan = on_what_is_left.as_ref().unwrap_or(plan);
    let mut stage = Stage::new(&setup(plan, on))?;
    locks.names.iter().for_each(|name| stage.prepend(lock::HELD_VARIABLE, name));
    plan.program_folders.iter().rev().for_each(|folder| stage.prepend("PATH", folder));
    let (mut ending, output) = run_programs(&stage, plan)?;
    ending.ballast_held = ballast.take().map(Ballast::release);
    drop(locks);
    ending.incomplete |= flag(&stage, files::LEDGER_INCOMPLETE) || lacks_a_journal(&stage);
    let header = Header::new(plan, on);
    let trace = stage.path("trace");
    let symbols = match plan.symbols || plan.record_sites || flag(&stage, files::LEDGER_REFUSED) {
        true => Symbols::of_program_in(plan.program.folder.clone().unwrap_or_default()),
        false => Symbols::none(),
    };
    trace::gather(&stage.path(files::JOURNALS), &header, &ending, symbols, &trace)?;
    Ok(Finished { outcome: outcome::of_trace(&trace)?, output, trace, _stage: Some(stage) })
}

fn setup(plan: &Plan, on: On) -> Setup {
    let pause = |ready: &Ready| match ready {
        Ready::PausedAt(trigger) => Some(trigger.into()),
        _ => None,
    };
    Setup {
        target: plan.setting.target(),
        place: on.into(),
        enforce: !plan.uncapped,
        opencl_driver: host().opencl_driver(on).map(str::to_owned),
        fault: plan.fault.as_ref().map(Into::into),
        pauses: plan.services.iter().map(|service| pause(&service.ready)).collect(),
        record_sites: plan.record_sites,
    }
}

fn run_programs(stage: &Stage, plan: &Plan) -> Result<(Ending, Vec<[Stream; 2]>)> {
    let deadline = plan.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let (mut ending, mut output, mut services) = (Ending::default(), Vec::new(), Vec::new());
    let mut waited = Some(Waited::Done);
    while services.len() < plan.services.len() && waited == Some(Waited::Done) {
        let mut kept = service::start(stage, plan, services.len())?;
        waited = service::await_ready(stage, plan, services.len(), &mut kept, deadline)?;
        services.push(kept);
    }
    if waited == Some(Waited::Done) {
        let mut command =
            Kept::start(stage, &plan.program, Role::Command, plan.streams, plan.look_for.clone())?;
        waited = Some(wait_until(deadline, || command.has_ended()));
        ending.command = Some(command.finish(&mut ending)?);
        output.push(command.output());
    }
    if flag(stage, files::LEDGER_REFUSED) {
        wait_until(Some(Instant::now() + SETTLING), || services.iter_mut().all(Kept::has_ended));
    }
    for mut service in services.into_iter().rev() {
        let status = service.finish(&mut ending)?;
        ending.services.insert(0, status);
        output.push(service.output());
    }
    ending.timed_out = waited == Some(Waited::TimedOut);
    ending.interrupted = waited == Some(Waited::Interrupted);
    Ok((ending, output))
}

/// A program that tidies the temporary folder can take a journal with it.
fn lacks_a_journal(stage: &Stage) -> bool {
    let ledger = fs::read(stage.path(files::LEDGER)).unwrap_or_default();
    let made = ledger.get(files::LEDGER_JOURNALS..).and_then(<[u8]>::first_chunk);
    let found = fs::read_dir(stage.path(files::JOURNALS)).map_or(0, Iterator::count);
    made.is_none_or(|&made| found < u32::from_ne_bytes(made) as usize)
}

/// One of the ledger's leading bytes. A ledger that the program has removed reads as set.
fn flag(stage: &Stage, position: usize) -> bool {
    fs::read(stage.path(files::LEDGER)).map_or(true, |ledger| ledger.get(position) != Some(&0))
}
