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

/// The program that measures or fills the real card.
pub static GAUGE: &[u8] = built!("gauge");

/// The OpenCL shim, a vendor driver.
pub static OPENCL: &[u8] = built!("opencl");

/// `libnvidia-ml.so.1`. It depends on `libtightfit-nvml-host.so`, in its own folder.
pub static NVML: &[u8] = built!("nvml");

/// What stands in for the host's NVML when there is no GPU.
pub static DRY_NVML: &[u8] = built!("dry-nvml");

/// The `LD_AUDIT` library that sends every search for NVIDIA's libraries to the shims.
pub static AUDIT: &[u8] = built!("audit");

/// Stands in for `libcuda.so.1`, over the host's driver or over [`DRY_CUDA`].
pub static CUDA: &[u8] = built!("cuda");

/// A CUDA driver with no device.
pub static DRY_CUDA: &[u8] = built!("dry-cuda");
