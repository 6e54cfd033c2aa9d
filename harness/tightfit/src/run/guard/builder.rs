//! The process in whose namespaces a view's mounts are made.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use tightfit_protocol::guard::{BUILD_VIEW, Step, UPPER, WORK};

use crate::run::supervised::supervisor;

pub struct Builder {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Builder {
    pub fn start() -> Result<Self> {
        let mut command = Command::new(supervisor()?);
        command.arg0("tightfit-supervisor").arg(BUILD_VIEW).env_clear();
        // Ctrl-C must not kill the builder, or the machine would seem to have no namespaces.
        command.process_group(0);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut builder = Self { process, answers };
        builder.answer().context("cannot make a mount namespace")?;
        Ok(builder)
    }

    pub fn take(&mut self, step: Step) -> io::Result<()> {
        self.process.stdin.as_ref().expect("it is piped").write_all(&step.to_bytes())?;
        self.answer()
    }

    fn answer(&mut self) -> io::Result<()> {
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        match line.trim().parse() {
            Ok(0) => Ok(()),
            Ok(errno) => Err(io::Error::from_raw_os_error(errno)),
            Err(_) => Err(io::Error::other("the process that makes mounts was killed")),
        }
    }

    /// A folder as the builder sees it. The descriptor outlasts the builder and its mounts.
    pub fn open(&self, folder: &Path) -> io::Result<File> {
        File::open(super::folders::beneath(&self.own("root"), folder))
    }

    /// Whether the builder had to make a user namespace, as any user but root does.
    pub fn has_user_namespace(&self) -> bool {
        fs::read_link(self.own("ns/user")).ok() != fs::read_link("/proc/self/ns/user").ok()
    }

    /// In the order in which they are entered. They last as long as these files are open.
    pub fn namespaces(&self) -> io::Result<Vec<File>> {
        let user = self.has_user_namespace().then_some("ns/user");
        user.into_iter().chain(["ns/mnt"]).map(|name| File::open(self.own(name))).collect()
    }

    fn own(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.process.id()).into()
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Takes each kind of step once. A machine may let a namespace be made and forbid mounts in it.
pub fn try_out() -> Result<()> {
    let mut builder = Builder::start()?;
    // Any folder will do, since only the builder sees what is mounted on it.
    let folder = Path::new("/dev");
    builder.take(Step::Tmpfs(folder.into())).context("cannot mount in a namespace")?;
    let inside = builder.open(folder)?;
    for name in ["lower", "root", UPPER, WORK] {
        rustix::fs::mkdirat(&inside, name, rustix::fs::Mode::RWXU)?;
    }
    let (lower, root) = (folder.join("lower"), folder.join("root"));
    let overlay = Step::Overlay { lower, layer: folder.into(), to: root.clone(), flags: 0 };
    builder.take(overlay).context("cannot mount an overlay")?;
    builder.take(Step::ReadOnly(root.clone())).context("cannot make a mount read-only")?;
    builder.take(Step::PivotRoot(root)).context("cannot change the root")
}
