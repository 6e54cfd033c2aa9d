//! What changes when PyTorch reads unknown bytes, given what our Python code has told the driver.

use std::cell::Cell;
use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_cuda_abi::note;
use tightfit_model::Note;

/// The call under which notes about PyTorch are recorded.
pub const CALL: &str = "cuMemcpy";

/// Set once our Python code has attached to this process, or its absence has been dealt with.
pub static IS_ATTACHED_OR_NOTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The count that the current operator should read back, such as the true elements of a mask.
    pub static COUNT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Answers a read of unknown bytes with [`COUNT`]. False if none is set, or the read is no integer.
pub fn give_count(bytes: &mut [u8]) -> bool {
    let Some(count) = COUNT.get().filter(|_| matches!(bytes.len(), 4 | 8)) else { return false };
    bytes.copy_from_slice(&count.to_le_bytes()[..bytes.len()]);
    true
}

pub fn note_if_unattached() {
    let has_pytorch =
        || fs::read_to_string("/proc/self/maps").is_ok_and(|it| it.contains("libtorch_cuda.so"));
    if !IS_ATTACHED_OR_NOTED.swap(true, Relaxed) && has_pytorch() {
        let why =
            "the program is not run by Python, or it ignores PYTHONPATH, as with `-I` or `-E`";
        note(CALL, Note::Unattached { why: why.into() });
    }
}
