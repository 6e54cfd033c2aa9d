//! bellperson 0.9.2, as in lotus#2913.

mod bellperson;
mod terms;

mod version {
    pub use bellperson_0_9::{domain, gpu, multicore, multiexp};
    pub use futures::Future;
    pub use paired::bls12_381::{Bls12, Fr, FrRepr, G1 as G1Projective, G1Affine};
}

fn main() -> anyhow::Result<()> {
    bellperson::main()
}
