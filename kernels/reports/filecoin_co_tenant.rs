//! <https://github.com/filecoin-project/rust-fil-proofs/issues/1303>: a tiny job on a busy card, with
//! buffers that bellperson 0.9.2 sized from the whole of an RTX 2080 SUPER.

use std::ptr;

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::{program::Program, types::CL_BLOCKING};

const BASES: usize = 549_780_608;
const BUCKETS: usize = 905_969_664;
const RESULTS: usize = 884_736;
const EXPONENTS: usize = 169_163_264;
const JOB: [u8; 2048] = [1; 2048];

const SOURCE: &str = "
kernel void multiexp(global uchar *bases, global uchar *buckets, global uchar *results, global uchar *exponents) {
    results[0] = buckets[0] = bases[0] * exponents[0];
}";

pub fn run() -> Result<()> {
    let devices = get_all_devices(CL_DEVICE_TYPE_ALL).context("no OpenCL driver")?;
    let context = Context::from_device(&(*devices.first().context("no OpenCL device")?).into())?;
    let queue = CommandQueue::create_default_with_properties(&context, 0, 0)?;
    let program =
        Program::create_and_build_from_source(&context, SOURCE, "").map_err(|log| anyhow!(log))?;
    let kernel = Kernel::create(&program, "multiexp")?;
    // SAFETY: no host pointer is given, the writes block and are within their buffers, and the
    // kernel takes these four buffers and touches one byte of each.
    unsafe {
        let create =
            |bytes| Buffer::<u8>::create(&context, CL_MEM_READ_WRITE, bytes, ptr::null_mut());
        let (mut bases, buckets) = (create(BASES)?, create(BUCKETS)?);
        let (results, mut exponents) = (create(RESULTS)?, create(EXPONENTS)?);
        queue.enqueue_write_buffer(&mut bases, CL_BLOCKING, 0, &JOB, &[])?;
        queue.enqueue_write_buffer(&mut exponents, CL_BLOCKING, 0, &JOB, &[])?;
        let mut launch = ExecuteKernel::new(&kernel);
        launch.set_arg(&bases).set_arg(&buckets).set_arg(&results).set_arg(&exponents);
        launch.set_global_work_size(1).enqueue_nd_range(&queue)?.wait()?;
    }
    Ok(())
}
