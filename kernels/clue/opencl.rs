//! CLUE on OpenCL, which has no stream-ordered allocator, so buffers are cached.

mod event;
mod pipeline;

use std::ptr;

use anyhow::{Context as _, Result, anyhow};
use clap::Parser;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::{program::Program, types::CL_BLOCKING};

use pipeline::{Cache, Device, STREAMS};

const WORK_GROUP: usize = 64;

/// Clusters made-up calorimeter hits on the first OpenCL device.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: pipeline::Options,
}

fn main() -> Result<()> {
    let Arguments { options } = Arguments::parse();
    let devices = get_all_devices(CL_DEVICE_TYPE_ALL).context("no OpenCL driver")?;
    let device = *devices.first().context("no OpenCL device")?;
    let context = Context::from_device(&device.into())?;
    let program = Program::create_and_build_from_source(&context, include_str!("clue.cl"), "")
        .map_err(|log| anyhow!("clue.cl did not compile: {log}"))?;
    let queues = (0..STREAMS)
        .map(|_| CommandQueue::create_default_with_properties(&context, 0, 0))
        .collect::<Result<_, _>>()?;
    let cache = Cache::new();
    pipeline::run(&mut OpenCl { cache, queues, program, context }, &options)
}

struct OpenCl {
    cache: Cache<Buffer<u8>>,
    queues: Vec<CommandQueue>,
    program: Program,
    context: Context,
}

impl Device for OpenCl {
    type Buffer = Buffer<u8>;

    fn take_scratch(&mut self, _: usize, bytes: usize) -> Result<Buffer<u8>> {
        self.cache.take(bytes).map_or_else(|| self.allocate(bytes), Ok)
    }

    fn return_scratch(&mut self, _: usize, bytes: usize, buffer: Buffer<u8>) -> Result<()> {
        self.cache.keep(bytes, buffer);
        Ok(())
    }

    fn allocate(&mut self, bytes: usize) -> Result<Buffer<u8>> {
        // SAFETY: there is no host pointer.
        unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, ptr::null_mut()) }
            .context("clCreateBuffer")
    }

    fn zero(&self, stream: usize, buffer: &mut Buffer<u8>, bytes: usize) -> Result<()> {
        // SAFETY: the driver copies the pattern and checks the range.
        unsafe { self.queues[stream].enqueue_fill_buffer(buffer, &[0], 0, bytes, &[]) }
            .context("clEnqueueFillBuffer")?;
        Ok(())
    }

    fn write(&self, stream: usize, buffer: &mut Buffer<u8>, bytes: &[u8]) -> Result<()> {
        // SAFETY: the write blocks.
        unsafe { self.queues[stream].enqueue_write_buffer(buffer, CL_BLOCKING, 0, bytes, &[]) }
            .context("clEnqueueWriteBuffer")?;
        Ok(())
    }

    fn read(&self, stream: usize, buffer: &Buffer<u8>, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the read blocks.
        unsafe { self.queues[stream].enqueue_read_buffer(buffer, CL_BLOCKING, 0, bytes, &[]) }
            .context("clEnqueueReadBuffer")?;
        Ok(())
    }

    fn launch(
        &self,
        stream: usize,
        kernel: &str,
        buffers: &[Buffer<u8>; 4],
        count: u32,
    ) -> Result<()> {
        let function = Kernel::create(&self.program, kernel)?;
        let mut launch = ExecuteKernel::new(&function);
        // SAFETY: these are the `ARGUMENTS` of clue.cl.
        unsafe {
            for buffer in buffers {
                launch.set_arg(buffer);
            }
            launch
                .set_arg(&count)
                .set_global_work_size((count as usize).next_multiple_of(WORK_GROUP))
                .set_local_work_size(WORK_GROUP)
                .enqueue_nd_range(&self.queues[stream])
                .with_context(|| format!("clEnqueueNDRangeKernel({kernel})"))?;
        }
        Ok(())
    }
}
