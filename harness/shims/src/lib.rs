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

/// `libnvidia-ml.so.1`. It depends on `libtightfit-nvml-host.so`, in its own folder.
pub static NVML: &[u8] = built!("nvml");

/// What stands in for the host's NVML when there is no GPU.
pub static DRY_NVML: &[u8] = built!("dry-nvml");
