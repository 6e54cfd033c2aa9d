//! A panic in a shim is a bug of ours. It never reaches the program, and the harness reports it.

use std::fs::File;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use tightfit_protocol::files;

use crate::run::{folder, run};

/// Runs a hook so that no panic crosses into the program. After a panic it returns `fallback`, and
/// the run can no longer pass.
#[inline]
pub fn guard<T>(fallback: T, hook: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(hook)).unwrap_or_else(|_| {
        if let Some(run) = run() {
            run.ledger.mark_incomplete();
        }
        fallback
    })
}

/// Each shim has its own copy of `std`, so this hook catches only that shim's panics.
pub(crate) fn record_for_the_run() {
    if let Some(folder) = folder().filter(|it| it.join(files::SETUP).exists()) {
        record_panics_in(folder);
    }
}

/// Sends each panic's place and message to a file in the folder, and not to the program's output.
pub fn record_panics_in(folder: &Path) {
    let path = folder.join(files::PANICS);
    panic::set_hook(Box::new(move |panic| {
        let line = panic.to_string().replace('\n', " ") + "\n";
        if let Ok(mut file) = File::options().create(true).append(true).open(&path) {
            let _ = file.write_all(line.as_bytes());
        }
    }));
}
