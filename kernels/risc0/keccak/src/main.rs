//! One keccak proof by RISC Zero's own prover, with as many permutations as the trace holds.

use std::process::ExitCode;

use risc0_circuit_keccak::{KeccakState, prove::keccak_prover};

const CYCLES_PER_PERMUTATION: usize = 200;

const USAGE: &str = "usage: risc0-keccak PO2 [--check]
  PO2      rows as a power of two, from 14 to 18; the prover's default is 17
  --check  verify the seal, which needs a GPU to have computed it";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (po2, verify) = match arguments.as_slice() {
        [po2] => (po2.parse().ok(), false),
        [po2, flag] if flag == "--check" => (po2.parse().ok(), true),
        _ => (None, false),
    };
    let Some(po2 @ 14..=18) = po2 else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };

    let state: KeccakState = std::array::from_fn(|lane| lane as u64);
    let inputs = vec![state; (1 << po2) / CYCLES_PER_PERMUTATION];
    let prover = keccak_prover().expect("the prover did not start");
    let seal = prover.prove(&inputs, po2).expect("the proof failed");
    println!("keccak at po2 {po2}: a seal of {} words", seal.len());
    if verify {
        prover.verify(&seal).expect("the seal does not verify");
        println!("the seal verifies");
    }
    ExitCode::SUCCESS
}
