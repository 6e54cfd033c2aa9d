//! What `tightfit runner` needs to know about the test binaries that Cargo and nextest give it.

pub mod handback;
mod name;

pub use name::{TAKE_A_VALUE, TestProcess};
