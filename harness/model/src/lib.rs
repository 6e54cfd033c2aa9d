//! How a GPU driver spends and refuses memory.
//!
//! A [`Process`] answers [`Request`]s against a [`Ledger`] that it shares with the run's other
//! processes. The shims run it live; a [`Machine`] runs it again over the recorded [`Event`]s.
//! The crate is compiled into the shims without Cargo, so it uses `std` alone.

#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used)]

#[macro_use]
pub mod wire;

mod constants;
mod device;
mod event;
mod handle_map;
pub mod identity;
pub mod layout;
mod ledger;
mod limit;
mod machine;
pub mod module_code;
mod note;
pub mod occupancy;
mod process;
mod recent_map;
mod refusal;
mod release;
mod request;
mod setup;
mod spans;
mod uncharged;
mod units;
mod usage;

pub use constants::{Constant, Constants};
pub use device::{Capability, Device, Hardware, NvmlAnswer, Partition, Vendor};
pub use event::{Answer, Api, Caller, Event, Record, Site};
pub use handle_map::HandleMap;
pub use ledger::Ledger;
pub use limit::Limit;
pub use machine::Machine;
pub use note::{Note, Query};
pub use process::{LiveAllocation, PoolState, Process};
pub use recent_map::RecentMap;
pub use refusal::{Reason, Refusal};
pub use release::{ComputeCapability, CudaVersion, PtxVersion};
pub use request::{DeviceRuntime, FrameSource, Kernel, LibraryPart, Request, Shape, Space};
pub use setup::{Fault, Neighbour, Place, Setup, Target, Trigger, is_launch, names_kernel};
pub use uncharged::Uncharged;
pub use units::{Bytes, DeviceIndex, Handle, MAX_DEVICES, ProcessId};
pub use usage::{Kind, Usage};
