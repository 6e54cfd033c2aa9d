//! One command under its supervisor, which ends everything that the command starts.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use tightfit_protocol::files::SERVICE_VARIABLE;
use tightfit_protocol::supervisor::{Line, SET_PREFIX};

use super::output::{PipeReader, Stream};
use crate::host::interrupt::wait_until;
use crate::host::memory_file;
use crate::run::stage::Stage;
use crate::run::{Program, Streams};
use crate::trace::{Ending, ProcessStatus};

pub struct SupervisedCommand {
    name: String,
    supervisor: Child,
    log: PathBuf,
    readers: Vec<PipeReader>,
}

/// What a supervised command is for.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// With the file that it reads, if its streams are captured.
    Command(Option<&'a Path>),
    /// At this position in the plan. What it leaves running stays until it is stopped.
    Service(usize),
    ReadyCheck,
}

impl SupervisedCommand {
    /// The calling thread must outlive the command. The supervisor uses `PR_SET_PDEATHSIG`, which
    /// fires when that thread ends.
    pub fn start(
        stage: &Stage,
        program: &Program,
        role: Role,
        streams: Streams,
        look_for: [Vec<String>; 2],
    ) -> Result<Self> {
        let mut variables = stage.variables(&program.env);
        let (log, leftovers, service) = match role {
            Role::Command(_) => ("command.log".into(), "stop", String::new()),
            Role::Service(position) => {
                (format!("service-{position}.log"), "keep", position.to_string())
            }
            Role::ReadyCheck => ("check.log".into(), "stop", String::new()),
        };
        variables.insert(SERVICE_VARIABLE.into(), Some(service.into()));
        let log = stage.path(&log);
        let mut command = Command::new(supervisor()?);
        command
            .arg0("tightfit-supervisor")
            .arg(stage.folder())
            .arg(&log)
            .arg(process::id().to_string())
            .arg(leftovers);
        // In the environment, since every user of the machine can read arguments.
        for (name, value) in variables {
            match value {
                Some(value) => command.env(format!("{SET_PREFIX}{name}"), value),
                None => command.env_remove(name),
            };
        }
        command.args(&program.command);
        if let Some(folder) = &program.folder {
            anyhow::ensure!(
                folder.is_dir(),
                "the working folder {} does not exist",
                folder.display()
            );
            command.current_dir(folder);
        }
        match role {
            Role::Command(Some(input)) => command.stdin(File::open(input)?),
            Role::Command(None) if streams != Streams::Captured => &mut command,
            _ => command.stdin(Stdio::null()),
        };
        if streams != Streams::Inherited {
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        let name = program.command[0].display().to_string();
        let mut supervisor =
            command.spawn().with_context(|| format!("cannot start a supervisor for `{name}`"))?;
        let echo = |own: Box<dyn Write + Send>| {
            if streams == Streams::Echoed { own } else { Box::new(io::sink()) }
        };
        let [in_stdout, in_stderr] = look_for;
        let stdout = supervisor
            .stdout
            .take()
            .map(|pipe| PipeReader::start(pipe, in_stdout, echo(Box::new(io::stdout()))));
        let stderr = supervisor
            .stderr
            .take()
            .map(|pipe| PipeReader::start(pipe, in_stderr, echo(Box::new(io::stderr()))));
        Ok(Self { name, supervisor, log, readers: stdout.into_iter().chain(stderr).collect() })
    }

    /// Whether the command and all that it started have ended.
    pub fn has_ended(&mut self) -> bool {
        !matches!(self.supervisor.try_wait(), Ok(None))
    }

    pub fn has_been_read(&self) -> bool {
        self.readers.iter().all(PipeReader::is_finished)
    }

    pub fn output(&self) -> [Stream; 2] {
        [0, 1]
            .map(|position| self.readers.get(position).map(PipeReader::so_far).unwrap_or_default())
    }

    pub fn stop(&mut self) {
        if !self.has_ended() {
            let _ = kill_process(Pid::from_child(&self.supervisor), Signal::TERM);
            let _ = self.supervisor.wait();
        }
    }

    /// Stops what is left, adds what the supervisor saw to `ending`, and says how the command
    /// ended.
    pub fn finish(&mut self, ending: &mut Ending) -> Result<ProcessStatus> {
        self.stop();
        // A pipe stays open if the program passed it to a process outside the run.
        wait_until(Some(Instant::now() + Duration::from_secs(10)), || self.has_been_read());
        let mut own_pid = None;
        for line in String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).lines() {
            match Line::parse(line) {
                Some(Line::Unstartable(why)) => bail!("cannot run `{}`: {why}", self.name),
                Some(Line::Bypass(program)) => ending.bypassed.push(program),
                Some(Line::Started(pid)) => own_pid = Some(pid),
                Some(Line::Stopped(pid)) => {
                    ending.processes.insert(pid, ProcessStatus::Stopped);
                }
                Some(Line::Ended(pid, raw)) => {
                    ending.processes.insert(pid, ProcessStatus::of_wait(raw));
                }
                None => {}
            }
        }
        let status = own_pid.and_then(|pid| ending.processes.get(&pid).copied());
        ending.incomplete |= status.is_none();
        Ok(status.unwrap_or(ProcessStatus::Stopped))
    }
}

impl Drop for SupervisedCommand {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A path to the supervisor that a child can open even when Landlock hides our own folder in
/// `/proc`.
pub fn supervisor() -> Result<PathBuf> {
    static SUPERVISOR: OnceLock<File> = OnceLock::new();
    let file = match SUPERVISOR.get() {
        Some(file) => file,
        None => {
            let file = memory_file::memory_file("supervisor", tightfit_shims::SUPERVISOR)?;
            SUPERVISOR.get_or_init(|| file)
        }
    };
    Ok(memory_file::inherited_path_of(file))
}
