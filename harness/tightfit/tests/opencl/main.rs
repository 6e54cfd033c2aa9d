//! OpenCL programs under the real binary, over PoCL.

#[path = "../support/mod.rs"]
mod support;

mod identity;
mod memory;
mod places;
mod specification;
mod vendors;
