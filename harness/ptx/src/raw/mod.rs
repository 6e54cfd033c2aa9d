//! All of the crate's `unsafe`: access to the caller's memory, and the host's vector instructions.

mod region;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use region::{OwnedMemory, Region, RegionWindow};
pub use vector::{PlainVector, Plane, Vector};

/// Work that can be done with any width of vector.
pub trait VectorWork {
    type Output;

    fn run<V: Vector>(self) -> Self::Output;
}

/// Runs `work` with the widest vectors that the host has, up to `bits` bits.
pub fn with_vectors<W: VectorWork>(bits: u32, work: W) -> W::Output {
    #[cfg(target_arch = "x86_64")]
    {
        if bits >= 512 && x86::Avx512::is_present() {
            return work.run::<x86::Avx512>();
        }
        if bits >= 256 && x86::Avx2::is_present() {
            return work.run::<x86::Avx2>();
        }
    }
    let _ = bits;
    work.run::<PlainVector>()
}
