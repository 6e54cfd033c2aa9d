//! Runs PTX on the CPU, a warp at a time. It knows nothing of CUDA's driver or of the model.
//!
//! 1. `parse` and `program` read the declarations of some modules, and link them by name.
//! 2. At a function's first launch, `lower` turns its text into the blocks of `ir`, and `prepare`
//!    simplifies these, orders them and gives out registers. The result is a `code::Bytecode`.
//! 3. `run` interprets that. A register is a plane of 32 words, one for each lane, so that one
//!    instruction is a few of the host's vector instructions.
//!
//! Every address is checked. All `unsafe` is in `raw`.

#![deny(unsafe_code)]

mod address;
mod code;
mod error;
mod float;
mod hash;
mod ir;
mod launch;
mod lower;
pub mod parse;
mod prepare;
mod program;
#[allow(unsafe_code)]
mod raw;
mod run;

pub use address::Space;
pub use error::{Error, Fault, FaultLocation};
pub use launch::{Host, Launch, Undefined};
pub use program::{Kernel, Program, Variable};
pub use raw::Region;
