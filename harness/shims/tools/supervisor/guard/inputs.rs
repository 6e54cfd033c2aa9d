//! Records the files that the command reads or runs, so that a stale trace can be recognised.

use std::collections::HashSet;
use std::path::PathBuf;

use tightfit_protocol::guard::Report;

use super::Reports;
use super::calls::{O_TRUNC, O_WRONLY, SyscallAction, Write};
use super::seccomp::Syscall;
use super::writes::{open_flags, path_in};

pub struct InputMonitor {
    reports: Reports,
    seen: HashSet<PathBuf>,
}

impl InputMonitor {
    pub(super) fn new(reports: Reports) -> Self {
        Self { reports, seen: HashSet::new() }
    }

    pub fn follow(&mut self, call: &Syscall, action: SyscallAction) {
        let (named, flags) = match action {
            SyscallAction::Run(named) => (named, 0),
            SyscallAction::Write(open @ Write::Open(named, _)) => (named, open_flags(call, open)),
            _ => return,
        };
        let Some(path) = path_in(call, named) else { return };
        // A file that the run wrote before reading it is not an input.
        if self.seen.insert(path.clone()) && flags & (O_WRONLY | O_TRUNC) == 0 && path.is_file() {
            self.reports.add(Report::Input(path));
        }
    }
}
