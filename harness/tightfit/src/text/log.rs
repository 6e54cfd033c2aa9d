//! What `--verbose` prints: each step that tightfit takes, on standard error.

use std::fmt::Arguments;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::Instant;

/// Set only under `--verbose`.
static STARTED: OnceLock<Instant> = OnceLock::new();

#[cfg(feature = "cli")]
pub fn start() {
    STARTED.get_or_init(Instant::now);
}

pub fn write(step: Arguments) {
    if let Some(started) = STARTED.get() {
        let line = format!("tightfit [{:.3} s] {step}\n", started.elapsed().as_secs_f64());
        let _ = io::stderr().write_all(super::quote::inert(&line).as_bytes());
    }
}

macro_rules! log {
    ($($step:tt)*) => { $crate::text::log::write(format_args!($($step)*)) };
}
pub(crate) use log;
