//! The control in which worker threads use CUDA one at a time. It shows how much of a shared pool's
//! growth came from their overlap.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tightfit_client::{run, sys, threads};

const LOOK_EVERY: Duration = Duration::from_millis(5);
/// A pool's thread never exits, so its turn also ends when the process has been idle this long.
const IDLE: Duration = Duration::from_secs(1);
/// The processor time that still counts as idle over that period, in the kernel's ticks of 10 ms.
const IDLE_TICKS: u64 = 10;

static NEXT_TICKET: AtomicU32 = AtomicU32::new(0);
static SERVING: AtomicU32 = AtomicU32::new(0);

struct Ticket(u32);

impl Drop for Ticket {
    fn drop(&mut self) {
        SERVING.fetch_max(self.0 + 1, Relaxed);
    }
}

thread_local! {
    static TICKET: Ticket = wait_in_line();
}

/// Waits for this thread's turn. Call it when the thread takes a context: any later, the thread
/// might wait while it holds its allocator's lock.
pub fn wait_for_turn() {
    if run().is_some_and(|run| run.setup.threads_take_turns) && !threads::is_main() {
        let _ = TICKET.try_with(|_| ());
    }
}

/// No lock is used, so a forked child only has to wait until its parent's tickets expire.
fn wait_in_line() -> Ticket {
    let (ticket, _errno) = (NEXT_TICKET.fetch_add(1, Relaxed), sys::KeepErrno::default());
    while let serving = SERVING.load(Relaxed)
        && serving < ticket
    {
        let (since, ticks) = (Instant::now(), ticks_used());
        while SERVING.load(Relaxed) == serving && since.elapsed() < IDLE {
            thread::sleep(LOOK_EVERY);
        }
        if ticks_used() < ticks + IDLE_TICKS {
            SERVING.fetch_max(serving + 1, Relaxed);
        }
    }
    Ticket(ticket)
}

/// The processor time of all the process's threads: `utime` and `stime` in proc_pid_stat(5).
fn ticks_used() -> u64 {
    let status = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let fields = status.rsplit(") ").next().unwrap_or_default().split(' ');
    fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum()
}
