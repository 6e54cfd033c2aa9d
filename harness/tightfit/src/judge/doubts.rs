//! The reasons to doubt a run, as notes. Each note's weight decides what it does to the verdict.

use tightfit_model::{Api, Query, names_kernel};

use super::facts::Facts;
use super::wording::{self, INSTALL_POCL, describe};
use crate::outcome::note::{NoteCode, Notes};
use crate::target::Place;
use crate::trace::controls::Dependence;
use crate::trace::{Ending, ProcessStatus};

pub(super) fn of_any_run(facts: &Facts, ending: &Ending, notes: &mut Notes) {
    if ending.interrupted {
        notes.add(NoteCode::Interrupted, "the run was interrupted");
    }
    if let Some(panic) = &ending.panic {
        let text = format!(
            "tightfit's own code failed inside the program, which is a bug to report: {panic}"
        );
        notes.add(NoteCode::Panic, text);
    } else if ending.incomplete {
        notes.add(NoteCode::Incomplete, "part of the run could not be recorded; is the disk full, or was tightfit's supervisor process killed?");
    }
    if ending.host_ran_out {
        let text = "this machine's own memory ran out, and the system killed the program; run it on one with more";
        notes.add(NoteCode::CannotRun, text);
    }
    match ending.ballast_held {
        Some(true) => notes.add(
            NoteCode::Ballast,
            "with ballast only the free memory is the target's; the card's total, geometry \
                and capabilities are the host's",
        ),
        Some(false) => notes
            .add(NoteCode::BallastLost, "the process that held the ballast ended during the run"),
        None => {}
    }

    // Blame an unanswered query only if it was the only one and the program took no memory after
    // it.
    if let ([query], false) = (facts.unanswered.as_slice(), facts.outlived_unanswered) {
        let text = format!(
            "tightfit does not answer {query} without a GPU, and the program may have failed for that"
        );
        notes.add(NoteCode::Unanswered, text);
    }
    for program in &ending.bypassed {
        let text = format!(
            "{program} reached a driver without the shim; did its parent clear the environment?"
        );
        notes.add(NoteCode::Bypassed, text);
    }
    if ending.escaped {
        notes.add(
            NoteCode::Bypassed,
            "a program was started as another user, who cannot reach the run's shims",
        );
    }
    let header = &facts.playback.header;
    if ending.timed_out && header.computed_cuda && !facts.playback.members.is_empty() {
        let text = "kernels are far slower on the CPU than on a card, so the time limit may be all that stopped it; try a smaller size, or `--on dry`";
        notes.add(NoteCode::SlowKernels, text);
    }
    if facts.playback.members.is_empty() {
        let hint = match header.ran_on {
            Place::Cpu | Place::Dry if !header.had_opencl_driver => {
                format!("; an OpenCL program needs PoCL ({INSTALL_POCL})")
            }
            _ => String::new(),
        };
        notes.add(NoteCode::NoDeviceCall, format!("no device call was seen{hint}"));
    }
    let tried_cuda = facts.playback.members.values().any(|member| member.api == Api::Cuda);
    if tried_cuda
        && !facts.is_nvidia()
        && facts.devices().iter().all(|device| device.peak_bytes == 0)
    {
        let text = "the program found no CUDA device here, and went on without one";
        notes.add(NoteCode::NoCudaDevice, text);
    }
    if header.fault.is_some() && facts.refusals.count == 0 {
        let text = "the fault never struck: no allocation or launch matched it";
        notes.add(NoteCode::NeverHappened, text);
    }
    // A misspelt name must not quietly make the machine roomier.
    let target = &facts.playback.target;
    for (position, neighbour) in target.neighbours.iter().enumerate() {
        for (trigger, present, verb) in
            [(&neighbour.arrives, true, "arrived"), (&neighbour.leaves, false, "left")]
        {
            if trigger.is_some() && !facts.moves.contains(&(position, present)) {
                let name = &neighbour.name;
                let why = if facts.replaying {
                    "it did not in the recording"
                } else {
                    "no call matched its event"
                };
                let text = format!("`{name}` never {verb}: {why}");
                notes.add(NoteCode::NeverHappened, text);
            }
        }
    }
    let launched = |written: &str| facts.stated.iter().any(|symbol| names_kernel(written, symbol));
    for kernel in target.frames.keys().filter(|kernel| !launched(kernel)) {
        let text = format!(
            "the scenario states a frame for `{kernel}`, and no kernel of that name was launched"
        );
        notes.add(NoteCode::NeverHappened, text);
    }
}

pub(super) fn of_processes(facts: &Facts, ending: &Ending, notes: &mut Notes) {
    if ending.command.is_none() {
        let last = ending.services.len();
        let text = format!("service {last} never became ready, so the command was not run");
        notes.add(NoteCode::Process, text);
    }

    if ending.timed_out {
        return;
    }
    for (position, status) in
        ending.services.iter().enumerate().filter(|(_, status)| status.is_failure())
    {
        notes.add(NoteCode::Process, format!("service {} {status}", position + 1));
    }

    if ending.command != Some(ProcessStatus::Exited(0)) {
        return;
    }
    for (&process, member) in &facts.playback.members {
        let remark = match facts.playback.status(process) {
            _ if member.api == Api::Nvml && !facts.refusals.last.contains_key(&process) => continue,
            None => "ended without calling `exit`, as when a signal kills it".into(),
            Some(ProcessStatus::Stopped) if member.service.is_none() => {
                "was still running when the command ended, and was stopped".into()
            }
            Some(status) if status.is_failure() => {
                format!("{status}, though the command succeeded")
            }
            _ => continue,
        };
        notes.add(NoteCode::Unfinished, format!("{} {remark}", member.program));
    }
}

/// For a run that failed after it read unknown bytes: anything else that would keep it from
/// passing.
pub(super) fn of_a_failed_check(facts: &Facts, notes: &mut Notes) {
    of_a_pass(facts, notes);
    let (Some(ending), members) = (facts.playback.ending(), &facts.playback.members) else {
        return;
    };
    let has_read = |pid| facts.readers.iter().any(|reader| members[reader].pid == pid);
    // This is how the system ends a process when the host's memory runs out.
    let killed =
        |status| matches!(status, Some(ProcessStatus::Killed(9) | ProcessStatus::Exited(137)));
    let died_otherwise = members.iter().any(|(&process, member)| {
        let status = facts.playback.status(process);
        let failed = status != Some(ProcessStatus::Exited(0));
        killed(status) || failed && member.service.is_none() && !has_read(member.pid)
    });
    let lost_a_service =
        ending.command.is_none() || ending.services.iter().any(|it| it.is_failure());
    if ending.timed_out || died_otherwise || lost_a_service || killed(ending.command) {
        notes.add(
            NoteCode::Unfinished,
            "a process was stopped, or failed without having read a skipped kernel's results",
        );
    }
}

pub(super) fn of_the_controls(facts: &Facts, notes: &mut Notes) {
    if let Some(Dependence::Size(found)) = &facts.controls().dependence {
        // Prefer this run's own read, since only its call stacks have function names.
        let own = facts.unknown_reads.iter().find(|own| own.kernel == found.kernel);
        notes.add(
            NoteCode::UnknownSize,
            wording::sized_by(own.unwrap_or(found), facts.obstacle_to_the_cpu),
        );
    }
    if let Some(Dependence::Bound(count)) = &facts.controls().dependence {
        let own = facts.unknown_reads.iter().find(|own| own.kernel == count.kernel);
        notes.add(NoteCode::UnknownSize, wording::bounded_by(own.unwrap_or(count)));
    }
    if facts.controls().unrepeatable {
        notes.add(NoteCode::Unrepeatable, wording::UNREPEATABLE);
    }
}

/// The ways in which a program can succeed without showing that it fits.
pub(super) fn of_a_pass(facts: &Facts, notes: &mut Notes) {
    let read =
        |queries: Vec<Query>| queries.into_iter().map(describe).collect::<Vec<_>>().join(", ");
    if !facts.did_work
        && facts.refusals.first.is_none()
        && !notes.has(NoteCode::NoDeviceCall)
        && !notes.has(NoteCode::NoCudaDevice)
    {
        let looked = match read(
            facts.reads.iter().copied().filter(|&it| it != Query::DeviceOrder).collect(),
        ) {
            all if all.is_empty() => "looked for a device".to_owned(),
            all => format!("read the device's {all}"),
        };
        let text = format!(
            "the program {looked}, and then neither took memory on it nor ran a kernel; it may have taken a CPU path"
        );
        notes.add(NoteCode::NoDeviceUse, text);
    }
    facts.bounds.add_notes(notes);

    if let Some(query) = facts.differing_answer() {
        let text = format!(
            "the program read the device's {}, which differs from the recording's, so it might ask for more or give up here; run it live",
            describe(query)
        );
        notes.add(NoteCode::NeedsLiveRun, text);
    }
}
