//! The release gate: today's results against a committed baseline.

mod baseline;
mod changes;
mod collect;
mod compare;
mod html;
mod junit;
mod markdown;
mod report;
mod runs;
mod update;
mod write;

pub use baseline::Baseline;
pub use collect::{gather, merge, run_all};
pub use compare::compare;
pub use runs::of_the_latest;
pub use update::{read_for_update, update};
