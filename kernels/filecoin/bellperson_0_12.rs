//! bellperson 0.12.3, which writes a byte to each buffer as it creates it.

mod bellperson;
mod terms;

mod version {
    pub use bellperson_0_12::bls::{Bls12, Fr, FrRepr, G1Affine, G1Projective};
    pub use bellperson_0_12::{domain, gpu, multicore, multiexp};
}

fn main() -> anyhow::Result<()> {
    bellperson::main()
}
