//! The CUDA calls that several reports make. No program here reads the memory that it is given.

use anyhow::{Result, ensure};
use cudarc::driver::result;
use cudarc::driver::sys::{self, CUdevice_attribute};
use tightfit_kernels::cuda::{Address, checked};

pub const MIB: usize = 1 << 20;
pub const GIB: usize = 1 << 30;

/// The first device, with no context yet.
pub struct Device(pub sys::CUdevice);

/// Its primary context, which is current until the process ends.
pub struct Context {
    pub device: Device,
}

/// From `cuMemAlloc`. It is kept until it is freed by hand.
pub struct Buffer(Address);

/// From the default pool, on the default stream. It is kept until it is freed by hand.
pub struct Pooled(Address);

impl Device {
    pub fn first() -> Result<Self> {
        // SAFETY: this only tries to load the driver.
        ensure!(unsafe { sys::is_culib_present() }, "there is no CUDA driver (libcuda.so)");
        checked("cuInit", result::init())?;
        checked("cuDeviceGet", result::device::get(0)).map(Self)
    }

    pub fn total(&self) -> Result<usize> {
        // SAFETY: the device is the driver's own.
        checked("cuDeviceTotalMem", unsafe { result::device::total_mem(self.0) })
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<i32> {
        // SAFETY: the device is the driver's own.
        checked("cuDeviceGetAttribute", unsafe { result::device::get_attribute(self.0, attribute) })
    }

    pub fn context(self) -> Result<Context> {
        // SAFETY: the device and the context are the driver's own.
        unsafe {
            let context = checked("cuDevicePrimaryCtxRetain", result::primary_ctx::retain(self.0))?;
            checked("cuCtxSetCurrent", result::ctx::set_current(context))?;
        }
        Ok(Context { device: self })
    }
}

impl Context {
    pub fn open() -> Result<Self> {
        Device::first()?.context()
    }

    pub fn free_memory(&self) -> Result<usize> {
        Ok(checked("cuMemGetInfo", result::mem_get_info())?.0)
    }

    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        // SAFETY: the memory is never read.
        checked("cuMemAlloc", unsafe { result::malloc_sync(bytes) }).map(Buffer)
    }

    pub fn allocate_async(&self, bytes: usize) -> Result<Pooled> {
        // SAFETY: the default stream is always live, and the memory is never read.
        checked("cuMemAllocAsync", unsafe { result::malloc_async(result::stream::null(), bytes) })
            .map(Pooled)
    }

    pub fn synchronize(&self) -> Result<()> {
        checked("cuCtxSynchronize", result::ctx::synchronize())
    }
}

impl Buffer {
    pub fn free(self) -> Result<()> {
        // SAFETY: this is the only copy of the address.
        checked("cuMemFree", unsafe { result::free_sync(self.0) })
    }
}

impl Pooled {
    pub fn free(self) -> Result<()> {
        // SAFETY: this is the only copy of the address, and the stream is the one that it came from.
        checked("cuMemFreeAsync", unsafe { result::free_async(self.0, result::stream::null()) })
    }
}
