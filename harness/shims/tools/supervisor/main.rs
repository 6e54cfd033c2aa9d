//! Runs one command, and ends everything that the command started.
//!
//!     supervisor RUN_FOLDER LOG_FILE HARNESS_PID keep|stop COMMAND [ARGUMENT]...
//!
//! `keep` or `stop` says what becomes of processes that outlive the command. A variable named
//! `TIGHTFIT_SET_X` reaches the command as `X`.
//!
//! It adopts orphans, so a daemon cannot leave, and it outlives a harness that is killed. SIGTERM
//! or SIGINT tells it to stop the command. The log holds `Line`s.
//!
//! If the run has a guard, the supervisor carries out its `Orders`. As `supervisor --build-view` it
//! makes the mounts of a view.

mod bypass;
mod descendants;
mod guard;
mod sys;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{IsTerminal, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, io};

use bypass::BypassWatch;
use descendants::descendants;
use sys::Signal;
use tightfit_protocol::guard::BUILD_VIEW;
use tightfit_protocol::supervisor::{Line, SET_PREFIX};

/// How long processes get to finish after the command has, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
const LOOK_INTERVAL: Duration = Duration::from_millis(5);
const LONGEST_LOOK_INTERVAL: Duration = Duration::from_millis(50);

struct Supervisor {
    log: File,
    watch: BypassWatch,
    stopped: HashSet<u32>,
    command: Option<u32>,
}

fn main() -> ExitCode {
    let done = match env::args_os().skip(1).collect::<Vec<_>>().as_slice() {
        [only] if only == BUILD_VIEW => guard::build_view().ok(),
        arguments => supervise(arguments),
    };
    done.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn supervise(arguments: &[OsString]) -> Option<()> {
    let ([folder, log, harness, leftovers, program], arguments) = arguments.split_first_chunk()?;
    let (folder, harness) = (PathBuf::from(folder), harness.to_str()?.parse::<u32>().ok()?);
    sys::become_supervisor();
    // Inside a view the run's folder is a mount, which cannot be removed by its own path.
    let outside = File::open(folder.parent()?);
    let watch = BypassWatch::new(&folder);
    let mut supervisor =
        Supervisor { log: File::create(log).ok()?, watch, stopped: HashSet::new(), command: None };
    if parent_id() == harness {
        match guard::enter(&folder, harness).and_then(|()| start(program, arguments)) {
            Ok(pid) => supervisor.follow(pid, leftovers == "keep"),
            Err(error) => supervisor.say(Line::Unstartable(error.to_string())),
        }
    }
    if parent_id() != harness {
        let parent = match &outside {
            Ok(parent) => format!("/proc/self/fd/{}", parent.as_raw_fd()).into(),
            Err(_) => folder.parent()?.to_owned(),
        };
        let _ = fs::remove_dir_all(parent.join(folder.file_name()?));
    }
    Some(())
}

fn start(program: &OsStr, arguments: &[OsString]) -> io::Result<u32> {
    let mut command = Command::new(program);
    command.args(arguments);
    for (prefixed, value) in env::vars_os() {
        if let Some(name) = prefixed.as_bytes().strip_prefix(SET_PREFIX.as_bytes()) {
            command.env_remove(&prefixed).env(OsStr::from_bytes(name), value);
        }
    }
    // A process group of its own keeps a script's `kill 0` from the harness. But only the
    // foreground group may read a terminal, so with a terminal the command stays in ours.
    if !io::stdin().is_terminal() {
        command.process_group(0);
    }
    sys::unblock_signals_in(&mut command);
    let pid = command.spawn()?.id();
    sys::leave_process_group();
    Ok(pid)
}

impl Supervisor {
    fn follow(&mut self, pid: u32, keep_leftovers: bool) {
        self.command = Some(pid);
        self.say(Line::Started(pid));
        let started = Instant::now();
        let mut leftovers_until = None;
        while self.reap() {
            if self.command.is_none()
                && !keep_leftovers
                && Instant::now() > *leftovers_until.get_or_insert_with(|| Instant::now() + GRACE)
            {
                break;
            }
            for program in self.watch.look() {
                self.say(Line::Bypass(program));
            }
            let interval = (started.elapsed() / 100).clamp(LOOK_INTERVAL, LONGEST_LOOK_INTERVAL);
            if sys::wait_for_stop_signal(interval) {
                break;
            }
        }
        self.stop_all();
    }

    fn stop_all(&mut self) {
        let kill_after = Instant::now() + GRACE;
        while self.reap() {
            let is_late = Instant::now() > kill_after;
            for pid in descendants() {
                let is_new = self.stopped.insert(pid);
                if is_new {
                    self.say(Line::Stopped(pid));
                }
                if is_late {
                    sys::send(pid, Signal::Kill);
                } else if is_new {
                    sys::send(pid, Signal::Terminate);
                }
            }
            sys::wait_for_stop_signal(LOOK_INTERVAL);
        }
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            let (pid, status) = match sys::wait_any() {
                Ok(Some(ended)) => ended,
                Ok(None) => return true,
                Err(_) => return false,
            };
            self.command.take_if(|command| *command == pid);
            if !self.stopped.contains(&pid) {
                self.say(Line::Ended(pid, status));
            }
        }
    }

    /// If a full disk loses a line, the harness sees a command that never ended.
    fn say(&mut self, line: Line) {
        let _ = self.log.write_all(format!("{line}\n").as_bytes());
    }
}
