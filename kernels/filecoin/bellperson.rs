//! The FFT and the multiexp of whichever bellperson the binary's `version` module names.

use anyhow::{Context, Result};
use clap::Parser;
use fff::{Field, PrimeField};
use tightfit_kernels::job::{Job, Operation, blank};
use tightfit_kernels::upstream_log;

use crate::terms::{Terms, scalars};
use crate::version::domain::{EvaluationDomain, Scalar, gpu_fft, serial_fft};
use crate::version::{Bls12, Fr, gpu, multicore::Worker};

// With no GPU at all bellperson quietly uses the CPU, which would pass for a success.
const NO_GPU: &str = "bellperson could not start on an NVIDIA OpenCL device";

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    job: Job,
    /// Keep bellperson's lock files apart from other jobs', as a miner does to run two at once.
    #[arg(long)]
    own_lock: bool,
}

pub fn main() -> Result<()> {
    let Arguments { job, own_lock } = Arguments::parse();
    let locks = own_lock.then(tempfile::tempdir).transpose()?;
    if let Some(locks) = &locks {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("TMPDIR", locks.path()) };
    }
    upstream_log::start();
    match job.operation {
        Operation::Fft => fft(&job),
        Operation::Multiexp => multiexp(&job),
    }
}

fn fft(job: &Job) -> Result<()> {
    let mut kernel = gpu::LockedFFTKernel::<Bls12>::new(job.log_size as usize, false);
    kernel.with(|_| Ok(())).ok().context(NO_GPU)?;
    let mut omega = Fr::root_of_unity();
    for _ in job.log_size..Fr::S {
        omega.square();
    }

    if !job.check {
        // SAFETY: a scalar is four integers.
        let mut values = unsafe { blank::<Scalar<Bls12>>(job.size())? };
        // `with` logs an error as it announces the fall back, and leaves the rest to its caller.
        let _ = kernel.with(|gpu| gpu_fft(gpu, &mut values, &omega, job.log_size));
        job.report_unchecked(upstream_log::processor());
        return Ok(());
    }

    let mut expected: Vec<_> = scalars().take(job.size()).map(Scalar::<Bls12>).collect();
    let mut domain = EvaluationDomain::from_coeffs(expected.clone())?;
    domain.fft(&Worker::new(), &mut Some(kernel))?;
    serial_fft(&mut expected, &omega, job.log_size);
    job.report_checked(upstream_log::processor(), domain.into_coeffs() == expected)
}

fn multiexp(job: &Job) -> Result<()> {
    let mut kernel = gpu::LockedMultiexpKernel::<Bls12>::new(job.log_size as usize, false);
    kernel.with(|_| Ok(())).ok().context(NO_GPU)?;
    let terms = Terms::new(job)?;

    if !job.check {
        // The entry point would also copy the exponents twice: 4 GiB of host memory at 2^26.
        let _ = kernel.with(|gpu| {
            let (bases, exponents) = (terms.bases.clone(), terms.exponents.clone());
            gpu.multiexp(&Worker::new(), bases, exponents, 0, job.size())
        });
        job.report_unchecked(upstream_log::processor());
        return Ok(());
    }

    let sum = terms.multiexp(Some(kernel))?;
    job.report_checked(upstream_log::processor(), sum == terms.expected_sum()?)
}
