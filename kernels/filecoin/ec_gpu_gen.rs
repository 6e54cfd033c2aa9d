//! The FFT and the multiexp of today's ec-gpu-gen, on the API that the binary builds a program for.
//!
//! It has no fall back of its own: an error ends the program.

use std::iter::successors;
use std::sync::Arc;

use ::ec_gpu_gen::rust_gpu_tools::{Device, Program};
use ::ec_gpu_gen::{fft::FftKernel, fft_cpu::serial_fft};
use ::ec_gpu_gen::{multiexp::MultiexpKernel, threadpool::Worker};
use anyhow::{Context, Result};
use blstrs::{G1Affine, G1Projective, Scalar};
use clap::Parser;
use ff::{Field, PrimeField};
use group::{Curve, Group};

use crate::job::{Job, Operation, Processor, blank};
use crate::upstream_log;

pub fn main(build: impl FnOnce(&Device, Operation) -> Result<Program>) -> Result<()> {
    let job = Job::parse();
    upstream_log::start();
    let device = *Device::all().first().context("ec-gpu-gen found no GPU")?;
    let program = build(device, job.operation)?;
    match job.operation {
        Operation::Fft => fft(&job, program),
        Operation::Multiexp => multiexp(&job, device, program),
    }
    .with_context(|| format!("{job} failed"))
}

fn fft(job: &Job, program: Program) -> Result<()> {
    let mut kernel = FftKernel::<Scalar>::create(vec![program])?;
    let omega = Scalar::ROOT_OF_UNITY.pow_vartime([1 << (Scalar::S - job.log_size)]);

    if !job.check {
        // SAFETY: a scalar is four integers.
        let mut values = unsafe { blank(job.size())? };
        kernel.radix_fft(&mut values, &omega, job.log_size)?;
        job.report_unchecked(Processor::Gpu);
        return Ok(());
    }

    let mut values = scalars(job.size());
    let mut expected = values.clone();
    kernel.radix_fft(&mut values, &omega, job.log_size)?;
    serial_fft(&mut expected, &omega, job.log_size);
    job.report_checked(Processor::Gpu, values == expected)
}

fn multiexp(job: &Job, device: &Device, program: Program) -> Result<()> {
    let mut kernel = MultiexpKernel::<G1Affine>::create(vec![program], &[device])?;
    let mut run =
        |bases, exponents| kernel.multiexp(&Worker::new(), Arc::new(bases), Arc::new(exponents), 0);

    if !job.check {
        // SAFETY: bases and exponents are made of integers.
        let (bases, exponents) = unsafe { (blank(job.size())?, blank(job.size())?) };
        run(bases, exponents)?;
        job.report_unchecked(Processor::Gpu);
        return Ok(());
    }

    // Base `i` is the generator times `i + 1`, so the CPU needs one multiplication of a point.
    let generator = G1Projective::generator();
    let bases = successors(Some(generator), |last| Some(last + generator));
    let exponents = scalars(job.size());
    let total: Scalar = (1..).map(Scalar::from).zip(&exponents).map(|(i, e)| i * e).sum();
    let sum = run(
        bases.take(job.size()).map(|base| base.to_affine()).collect(),
        exponents.iter().map(Scalar::to_repr).collect(),
    )?;
    job.report_checked(Processor::Gpu, sum == generator * total)
}

/// Full-width field elements with no pattern that a wrong kernel could get right.
fn scalars(count: usize) -> Vec<Scalar> {
    let next = |last: &Scalar| Some(last.square() + Scalar::MULTIPLICATIVE_GENERATOR);
    successors(Some(Scalar::ROOT_OF_UNITY), next).take(count).collect()
}
