//! bellperson 0.12.3's multiexp kernel, sized as the `3090` branch of jackoelv/bellperson sizes it.
//!
//! The fork is on no registry, so the host side is ours. It takes no GPU lock.

mod terms;

mod version {
    pub use bellperson_0_12::bls::{Bls12, Fr, FrRepr, G1Affine, G1Projective};
    pub use bellperson_0_12::{gpu, multicore, multiexp};
}

use std::ptr;

use anyhow::{Context as _, Result, anyhow, ensure};
use clap::Parser;
use groupy::CurveProjective;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::{device::Device, program::Program, types::CL_BLOCKING};
use tightfit_kernels::job::{Job, Operation, Processor};
use tightfit_kernels::upstream_log;

use terms::Terms;
use version::{Bls12, FrRepr, G1Affine, G1Projective, gpu};

// Upstream derives these two from the card's memory and cores. The fork fixes them.
const CHUNK_TERMS: usize = 1 << 26;
const WINDOW_BITS: usize = 12;

const EXPONENT_BITS: usize = 8 * size_of::<FrRepr>();
const WINDOWS: usize = EXPONENT_BITS.div_ceil(WINDOW_BITS);
const WORK_GROUP: usize = 256;

fn main() -> Result<()> {
    let job = Job::parse();
    ensure!(
        job.operation == Operation::Multiexp,
        "only the fork's multiexp is here; for the FFT run bellperson-0-12"
    );
    upstream_log::start();
    let card = Card::open()?;
    let terms = Terms::new(&job)?;

    let sum = card.multiexp(&terms).inspect_err(|error| {
        log::warn!("GPU Multiexp failed! Falling back to CPU... Error: {error:#}");
    });
    if !job.check {
        job.report_unchecked(upstream_log::processor());
        return Ok(());
    }
    let (processor, sum) = match sum {
        Ok(sum) => (Processor::Gpu, sum),
        Err(_) => (Processor::Cpu, terms.multiexp(None)?),
    };
    job.report_checked(processor, sum == terms.expected_sum()?)
}

struct Card {
    kernel: Kernel,
    queue: CommandQueue,
    context: Context,
    threads: usize,
}

impl Card {
    fn open() -> Result<Self> {
        let devices = rust_gpu_tools::opencl::Device::all()?;
        let device = devices.first().context("no NVIDIA or AMD OpenCL device")?;
        let threads = 2 * gpu::get_core_count(device);
        ensure!(threads >= WINDOWS, "too few cores for {WINDOWS} windows");
        let context = Context::from_device(&Device::new(device.cl_device_id().cast()))?;
        let source = gpu::kernel::<Bls12>(device.brand() == rust_gpu_tools::opencl::Brand::Nvidia);
        let program = Program::create_and_build_from_source(&context, &source, "")
            .map_err(|log| anyhow!("the kernel did not compile: {log}"))?;
        Ok(Self {
            kernel: Kernel::create(&program, "G1_bellman_multiexp")?,
            queue: CommandQueue::create_default_with_properties(&context, 0, 0)?,
            context,
            threads,
        })
    }

    fn multiexp(&self, terms: &Terms) -> Result<G1Projective> {
        let mut sum = G1Projective::zero();
        let exponents = terms.exponents.chunks(CHUNK_TERMS);
        for (bases, exponents) in terms.bases.chunks(CHUNK_TERMS).zip(exponents) {
            sum.add_assign(&self.chunk(bases, exponents)?);
        }
        Ok(sum)
    }

    fn chunk(&self, bases: &[G1Affine], exponents: &[FrRepr]) -> Result<G1Projective> {
        let groups = self.threads / WINDOWS;
        let buckets = self.threads << WINDOW_BITS;
        let need = size_of_val(bases)
            + size_of_val(exponents)
            + size_of::<G1Projective>() * (buckets + self.threads);
        log::info!("GPU mem need: {need} bytes");

        let base_buffer = self.create(bases.len(), bases)?;
        let exponent_buffer = self.create(exponents.len(), exponents)?;
        let bucket_buffer = self.create(buckets, &[G1Projective::zero()])?;
        let result_buffer = self.create(self.threads, &[G1Projective::zero()])?;

        let mut results = vec![G1Projective::zero(); groups * WINDOWS];
        // SAFETY: the arguments are the kernel's, in order. It works on `groups * WINDOWS` threads,
        // which the buckets and results cover. Any bytes make a point, and the read blocks.
        unsafe {
            ExecuteKernel::new(&self.kernel)
                .set_arg(&base_buffer)
                .set_arg(&bucket_buffer)
                .set_arg(&result_buffer)
                .set_arg(&exponent_buffer)
                .set_arg(&(bases.len() as u32))
                .set_arg(&(groups as u32))
                .set_arg(&(WINDOWS as u32))
                .set_arg(&(WINDOW_BITS as u32))
                .set_global_work_size(results.len().next_multiple_of(WORK_GROUP))
                .enqueue_nd_range(&self.queue)
                .context("clEnqueueNDRangeKernel")?;
            self.queue
                .enqueue_read_buffer(&result_buffer, CL_BLOCKING, 0, &mut results, &[])
                .context("clEnqueueReadBuffer")?;
        }
        Ok(join_windows(&results))
    }

    /// Like 0.12.3, writes to the new buffer at once, which makes the driver take its memory.
    fn create<T>(&self, len: usize, first: &[T]) -> Result<Buffer<T>> {
        // SAFETY: there is no host pointer, and the write blocks.
        unsafe {
            let mut buffer = Buffer::create(&self.context, CL_MEM_READ_WRITE, len, ptr::null_mut())
                .context("clCreateBuffer")?;
            self.queue
                .enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, first, &[])
                .context("clEnqueueWriteBuffer")?;
            Ok(buffer)
        }
    }
}

/// The kernel leaves one sum for each group and window, the most significant window first.
fn join_windows(results: &[G1Projective]) -> G1Projective {
    let mut sum = G1Projective::zero();
    for window in 0..WINDOWS {
        for _ in 0..WINDOW_BITS.min(EXPONENT_BITS - window * WINDOW_BITS) {
            sum.double();
        }
        for partial in results.iter().skip(window).step_by(WINDOWS) {
            sum.add_assign(partial);
        }
    }
    sum
}
