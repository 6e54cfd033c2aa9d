//! The first CUDA device with one module loaded, through the driver API alone.
//!
//! cudarc's safe layer picks an allocator by itself, and that choice is what two reports are about.

use std::ffi::{CString, c_void};

use anyhow::{Context, Result, anyhow, ensure};
use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED};

pub use cudarc::driver::sys::{CUdeviceptr as Address, CUstream as Stream};

const BLOCK_THREADS: u32 = 256;

/// Names the call and the driver's code in an error.
pub fn checked<T>(call: &str, result: Result<T, DriverError>) -> Result<T> {
    result.map_err(|DriverError(code)| anyhow!("{call}: {code:?} ({})", code as u32))
}

/// Its context, module and streams last until the process ends.
pub struct Gpu {
    device: sys::CUdevice,
    module: sys::CUmodule,
}

impl Gpu {
    pub fn open(ptx: &str) -> Result<Self> {
        // SAFETY: this only tries to load the driver.
        let installed = unsafe { sys::is_culib_present() };
        ensure!(installed, "there is no CUDA driver (libcuda.so)");
        checked("cuInit", result::init())?;
        let device = checked("cuDeviceGet", result::device::get(0))?;
        let ptx = CString::new(ptx)?;
        // SAFETY: the device and the context are the driver's own, and the PTX ends in a zero.
        let module = unsafe {
            let context = checked("cuDevicePrimaryCtxRetain", result::primary_ctx::retain(device))?;
            checked("cuCtxSetCurrent", result::ctx::set_current(context))?;
            checked("cuModuleLoadData", result::module::load_data(ptx.as_ptr().cast()))?
        };
        Ok(Self { device, module })
    }

    pub fn has_pools(&self) -> Result<bool> {
        // SAFETY: the device is the driver's own.
        let supported = unsafe {
            result::device::get_attribute(self.device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)
        };
        Ok(checked("cuDeviceGetAttribute", supported)? != 0)
    }

    pub fn stream(&self) -> Result<Stream> {
        checked("cuStreamCreate", result::stream::create(result::stream::StreamKind::NonBlocking))
    }

    /// # Safety
    /// The stream is live, and `arguments` point to what the kernel takes.
    pub unsafe fn launch(
        &self,
        stream: Stream,
        kernel: &str,
        threads: u32,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (grid, block) = ((threads.div_ceil(BLOCK_THREADS), 1, 1), (BLOCK_THREADS, 1, 1));
        // SAFETY: the module stays loaded, and the caller vouches for the rest.
        unsafe {
            let function = result::module::get_function(self.module, CString::new(kernel)?);
            let function = checked("cuModuleGetFunction", function)?;
            let launched = result::launch_kernel(function, grid, block, 0, stream, arguments);
            checked("cuLaunchKernel", launched).with_context(|| format!("launching {kernel}"))
        }
    }
}
