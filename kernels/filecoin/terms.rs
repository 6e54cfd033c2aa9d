//! Inputs in the types of the old bellpersons, and the CPU's answer to a multiexp.

use std::iter::successors;
use std::sync::Arc;

use anyhow::Result;
use fff::{Field, PrimeField};
use groupy::CurveProjective;
use tightfit_kernels::job::{Job, blank};

use crate::version::*;

/// Full-width field elements with no pattern that a wrong kernel could get right.
pub fn scalars() -> impl Iterator<Item = Fr> {
    successors(Some(Fr::root_of_unity()), |last| {
        let mut next = *last;
        next.square();
        next.add_assign(&Fr::multiplicative_generator());
        Some(next)
    })
}

pub struct Terms {
    pub bases: Arc<Vec<G1Affine>>,
    pub exponents: Arc<Vec<FrRepr>>,
}

impl Terms {
    pub fn new(job: &Job) -> Result<Self> {
        let (bases, exponents) = if job.check {
            let exponents = scalars().take(job.size()).map(|s| s.into_repr());
            (multiples_of_generator(job.size()), exponents.collect())
        } else {
            // SAFETY: both types are made of integers, and of a `bool` in the case of a base.
            unsafe { (blank(job.size())?, blank(job.size())?) }
        };
        Ok(Self { bases: Arc::new(bases), exponents: Arc::new(exponents) })
    }

    /// Upstream's entry point, which uses the CPU if `kernel` is absent or fails.
    pub fn multiexp(
        &self,
        mut kernel: Option<gpu::LockedMultiexpKernel<Bls12>>,
    ) -> Result<G1Projective> {
        let sum = multiexp::multiexp(
            &multicore::Worker::new(),
            (self.bases.clone(), 0),
            multiexp::FullDensity,
            self.exponents.clone(),
            &mut kernel,
        );
        Ok(sum.wait()?)
    }

    /// Base `i` is the generator times `i + 1`, so the sum takes one multiplication of a point.
    pub fn expected_sum(&self) -> Result<G1Projective> {
        let (mut factor, mut total) = (Fr::zero(), Fr::zero());
        for exponent in self.exponents.iter() {
            factor.add_assign(&Fr::one());
            let mut term = Fr::from_repr(*exponent)?;
            term.mul_assign(&factor);
            total.add_assign(&term);
        }
        let mut sum = G1Projective::one();
        sum.mul_assign(total);
        Ok(sum)
    }
}

fn multiples_of_generator(count: usize) -> Vec<G1Affine> {
    let multiples = successors(Some(G1Projective::one()), |last| {
        let mut next = *last;
        next.add_assign(&G1Projective::one());
        Some(next)
    });
    let mut multiples: Vec<_> = multiples.take(count).collect();
    G1Projective::batch_normalization(&mut multiples);
    multiples.iter().map(|point| point.into_affine()).collect()
}
