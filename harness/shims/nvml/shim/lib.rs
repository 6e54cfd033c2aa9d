//! `libnvidia-ml.so.1` as the target's driver would answer it, from the ledger that CUDA and OpenCL
//! keep. The calls are in <https://docs.nvidia.com/deploy/nvml-api/>.
//!
//! It exports only what it spoofs. Every other name resolves to the library that it depends on: the
//! host's NVML on a GPU, and `nvml/dry` elsewhere.

#![deny(clippy::unwrap_used)]
#![allow(non_snake_case)]

#[macro_use]
mod hook;

mod abi;
mod devices;
mod host;
mod identity;
mod machine;
mod memory;
mod mig;
mod private_table;
mod processes;
