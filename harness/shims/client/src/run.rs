//! Finding the run that this process belongs to.

use std::ffi::{OsStr, c_void};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tightfit_model::wire::Wire;
use tightfit_model::{Setup, Target};
use tightfit_protocol::files;

use crate::fork::Once;
use crate::ledger::SharedLedger;
use crate::sys;

pub struct Run {
    pub folder: PathBuf,
    pub setup: Setup,
    /// What the rules run against: the setup's target, unless the host's driver is to answer.
    pub(crate) rules: Arc<Target>,
    pub(crate) ledger: SharedLedger,
    pub(crate) has_triggers: bool,
}

impl Run {
    /// Whether every launch must go through the session. Otherwise a shim can skip the session for
    /// launches that change nothing.
    #[inline]
    pub fn watches_requests(&self) -> bool {
        self.setup.fault.is_some() || self.setup.record_sites
    }

    /// Records that a program was started which cannot reach the shims.
    pub fn mark_escape(&self) {
        self.ledger.shared().escaped.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// The counter to increment at each launch of a kernel or a library call, when there is no GPU.
    pub fn launches_of(&self, name: &str) -> &AtomicU64 {
        self.ledger.shared().launches_of(name)
    }

    /// Records that some calls may have gone unseen.
    pub fn mark_incomplete(&self) {
        self.ledger.mark_incomplete();
    }

    /// Whether `Client::after` has anything to do.
    #[inline]
    pub fn has_triggers(&self) -> bool {
        self.has_triggers
    }
}

/// `None` when the run's files cannot be opened. A shim then offers no device at all.
#[inline]
pub fn run() -> Option<&'static Run> {
    static RUN: Once<Option<Run>> = Once::new();
    RUN.get_or_init(open).as_ref()
}

#[cold]
fn open() -> Option<Run> {
    let _errno = sys::KeepErrno::default();
    let folder = folder()?.to_owned();
    let setup = Setup::take(&mut fs::read(folder.join(files::SETUP)).ok()?.as_slice())?;
    let rules = if setup.enforce { setup.target.clone() } else { setup.target.unlimited() };
    let ledger = SharedLedger::open(&folder.join(files::LEDGER), &rules)?;
    let moves =
        rules.neighbours.iter().flat_map(|neighbour| [&neighbour.arrives, &neighbour.leaves]);
    let has_triggers = moves.chain(&setup.pauses).any(Option::is_some);
    Some(Run { folder, setup, rules: Arc::new(rules), ledger, has_triggers })
}

pub(crate) fn folder() -> Option<&'static Path> {
    own_path()?.parent()?.parent()
}

/// The path by which this shim was loaded. A parent can drop a variable, but it cannot drop this.
pub fn own_path() -> Option<&'static Path> {
    let mut info = sys::DlInfo::default();
    // SAFETY: `info` has the layout of `Dl_info`, and a shim is never unloaded, so its name stays.
    unsafe {
        let found = sys::dladdr(own_path as *const c_void, &mut info) != 0;
        found.then(|| Path::new(OsStr::from_bytes(sys::bytes_at(info.file))))
    }
}
