//! The run's private folder, as the harness and the shims both know it.

use tightfit_model::ProcessId;

/// The encoded `Setup`.
pub const SETUP: &str = "setup";

/// The [`crate::libraries`], directly inside the run's folder. A shim finds the run from its own
/// path.
pub const LIBRARIES: &str = "lib";

/// A [`crate::ledger::LedgerFile`].
pub const LEDGER: &str = "ledger";

/// A file for each process: a header, then records, each a sequence number and an `Event`.
pub const JOURNALS: &str = "journals";

/// The header is two native-endian words: the length of the complete records, and then the exit
/// status plus `EXITED`, or 0 if the process has not exited.
pub const JOURNAL_HEADER_SIZE: usize = 16;
pub const EXITED: u64 = 1 << 32;

/// For each child that a process waited for, its id and its status, as two native-endian `i32`.
pub const REAPED: &str = "reaped";

/// The socket at which the harness reads device code for the shims.
pub const DEVICE_CODE: &str = "device-code";

/// The filler, repeated, for a dry driver to map over unknown bytes.
pub const FILLER: &str = "filler";

/// A line for each panic in a shim.
pub const PANICS: &str = "panics";

/// Holds the position of the service that a process belongs to.
pub const SERVICE_VARIABLE: &str = "TIGHTFIT_SERVICE";

/// The most neighbours, and the most services, that a run can have.
pub const MAX_PARTIES: usize = 64;

pub fn journal(process: ProcessId) -> String {
    format!("{JOURNALS}/{}", process.0)
}

/// Holds a large copy to a dry device. The file is unlinked as soon as it is open.
pub fn upload(pid: u32, number: usize) -> String {
    format!("upload-{pid}-{number}")
}

/// A buffer that a process has exported to the others.
pub fn exported(pid: u64, address: u64) -> String {
    format!("exported-{pid}-{address:x}")
}

/// Appears when the service has been frozen.
pub fn paused(service: u32) -> String {
    format!("paused-{service}")
}
