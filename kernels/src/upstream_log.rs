//! Prints the provers' log. It is also the only place where bellperson admits a fall back.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::job::Processor;

static FELL_BACK: AtomicBool = AtomicBool::new(false);

struct Stderr;

impl log::Log for Stderr {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let message = record.args().to_string();
        if message.contains("Falling back to CPU") {
            FELL_BACK.store(true, Ordering::Relaxed);
        }
        eprintln!("{} {} > {message}", record.level(), record.target());
    }

    fn flush(&self) {}
}

pub fn start() {
    log::set_logger(&Stderr).expect("the log is started once");
    log::set_max_level(log::LevelFilter::Info);
}

/// Where the work went, going by what has been logged.
pub fn processor() -> Processor {
    if FELL_BACK.load(Ordering::Relaxed) { Processor::Cpu } else { Processor::Gpu }
}
