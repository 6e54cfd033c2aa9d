//! A long command's progress, on standard error. Nothing is drawn unless that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::commands::repeat::Watcher;

const COUNTED: &str = "{prefix} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}";
const OPEN_ENDED: &str = "{prefix} {spinner} run {pos} {elapsed} {wide_msg}";

/// It has no colour, may be shared between threads, and is wiped when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// A spinner, until [`Self::expect`] says how many steps there are.
    pub fn new(command: &'static str) -> Self {
        let bar = ProgressBar::no_length().with_style(style(OPEN_ENDED));
        let bar = bar.with_prefix(command).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self(bar)
    }

    /// Wipes the bar while something is printed.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

impl Watcher for Progress {
    fn expect(&self, steps: usize) {
        self.0.set_length(steps as u64);
        self.0.set_position(0);
        self.0.set_style(style(COUNTED));
    }

    fn step(&self, name: &str) {
        self.0.set_message(crate::text::quote::one_line(name));
        self.0.inc(1);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ")
}
