//! Telling a process's threads apart, so that the harness can bound their overlap.

use std::ffi::c_long;
use std::process;

use tightfit_model::{Event, HandleMap};

use crate::ledger::LedgerGuard;

const SYS_GETTID: c_long = if cfg!(target_arch = "x86_64") { 186 } else { 178 };

unsafe extern "C" {
    safe fn pthread_self() -> usize;
    fn syscall(number: c_long, ...) -> c_long;
}

#[inline(always)]
pub fn current() -> usize {
    pthread_self()
}

pub fn is_main() -> bool {
    // SAFETY: the call takes no argument.
    unsafe { syscall(SYS_GETTID) == process::id().into() }
}

/// Numbers threads by their `pthread_t`. The C library reuses one only after a join or the end of a
/// detached thread, so threads that share a number cannot have overlapped.
#[derive(Default)]
pub(crate) struct ThreadNumbers {
    last: usize,
    last_number: u32,
    numbers: HandleMap<usize, u32>,
}

impl ThreadNumbers {
    /// Records a switch to the calling thread, unless that thread also made the last event.
    #[inline(always)]
    pub fn announce(&mut self, ledger: &mut LedgerGuard) {
        if pthread_self() != self.last {
            self.switch(ledger);
        }
    }

    #[inline(never)]
    fn switch(&mut self, ledger: &mut LedgerGuard) {
        self.last = pthread_self();
        let next = self.numbers.len() as u32 + 1;
        let number =
            *self.numbers.entry(self.last).or_insert_with(|| if is_main() { 0 } else { next });
        if std::mem::replace(&mut self.last_number, number) != number {
            ledger.record(&Event::Thread { number });
        }
    }
}
