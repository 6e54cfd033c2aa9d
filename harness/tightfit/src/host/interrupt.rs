//! Ctrl-C and SIGTERM end the runs in progress, which still clean up and give an outcome.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let flag = Arc::<AtomicBool>::default();
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, flag.clone()).expect("both signals can be caught");
    }
    flag
});

/// Whether either signal has come since the first call.
pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitResult {
    Done,
    TimedOut,
    Interrupted,
}

/// Polls `done` until it is true. It polls often at first, so that a short run ends promptly.
pub fn wait_until(deadline: Option<Instant>, mut done: impl FnMut() -> bool) -> WaitResult {
    let start = Instant::now();
    loop {
        let finished = done();
        if interrupted() {
            return WaitResult::Interrupted;
        } else if finished {
            return WaitResult::Done;
        } else if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return WaitResult::TimedOut;
        }
        thread::sleep(
            (start.elapsed() / 100).clamp(Duration::from_micros(500), Duration::from_millis(20)),
        );
    }
}
