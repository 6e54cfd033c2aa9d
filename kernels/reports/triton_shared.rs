//! <https://github.com/ByteDance-Seed/FlexPrefill/issues/8>: a kernel written for an A100's shared memory.

use std::ffi::CStr;

use anyhow::{Result, ensure};
use cudarc::driver::result::{self, function, module};
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use tightfit_kernels::cuda::checked;

use crate::driver::Context;

const NEEDED: i32 = 163_842;
const PTX: &CStr =
    c".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry attention()\n{\n\tret;\n}\n";

#[derive(clap::Args)]
pub struct Options {
    /// Ask the driver without first comparing with the device's limit
    #[arg(long)]
    unchecked: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let context = Context::open()?;
    if !options.unchecked {
        let limit =
            context.device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        ensure!(
            NEEDED <= limit,
            "the kernel needs {NEEDED} bytes of shared memory, and the limit is {limit}"
        );
    }
    // SAFETY: the PTX ends in a zero, and the module stays loaded.
    unsafe {
        let loaded = checked("cuModuleLoadData", module::load_data(PTX.as_ptr().cast()))?;
        let kernel =
            checked("cuModuleGetFunction", module::get_function(loaded, c"attention".into()))?;
        let set = function::set_function_attribute(
            kernel,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            NEEDED,
        );
        checked("cuFuncSetAttribute", set)?;
        let (one, stream) = ((1, 1, 1), result::stream::null());
        checked(
            "cuLaunchKernel",
            result::launch_kernel(kernel, one, one, NEEDED as u32, stream, &mut []),
        )
    }
}
