//! What runs inside and around the user's process, compiled, for the harness to write out.

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

/// The program that runs one command, and ends everything that the command started.
pub static KEEPER: &[u8] = built!("keeper");

/// The program that lists the GPUs that a driver offers.
pub static PROBE: &[u8] = built!("probe");

/// The OpenCL shim, a vendor driver.
pub static OPENCL: &[u8] = built!("opencl");
