//! The release gate: today's results against a committed baseline.

mod baseline;
mod compare;
mod gather;
mod junit;
mod markdown;
mod measure;
mod report;
mod results;
mod update;

pub use baseline::Baseline;
pub use compare::compare;
pub use gather::{gather, merge};
pub use results::{CaseResult, Recorder};
pub use update::update;
