//! Runs PTX on the CPU, a warp at a time. It knows nothing of CUDA's driver or of the model.
//!
//! 1. `parse` and `program` read the declarations of the modules, and link them by name.
//! 2. At a function's first launch, `lower` turns its text into the basic blocks of `ir`. `prepare`
//!    simplifies and orders them and allocates registers, which gives a `code::Bytecode`.
//! 3. `run` interprets the bytecode.
//!
//! Three words are used throughout:
//!
//! - A *lane* is one of the 32 threads of a warp.
//! - A *plane* is a 32-bit register for a whole warp: one word for each lane. An instruction on
//!   planes therefore takes only a few of the host's vector instructions.
//! - A *site* is an instruction at which lanes may leave the function or have to wait, such as a
//!   call or a barrier.
//!
//! Every address is checked. All `unsafe` is in `raw`. `parse` is public because tightfit also uses
//! it to read kernels' sizes.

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

pub use address::StateSpace;
pub use error::{Error, FaultLocation, KernelFault};
pub use launch::{Host, Launch, UndefinedResult};
pub use program::{KernelId, LinkedProgram, Variable};
pub use raw::Region;
