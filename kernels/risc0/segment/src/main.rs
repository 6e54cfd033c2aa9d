//! The proof of one full segment by RISC Zero's own prover. The guest is a loop that counts.

use std::process::ExitCode;

use risc0_binfmt::MemoryImage;
use risc0_circuit_rv32im::execute::{CycleLimit, testutil};
use risc0_circuit_rv32im::{MAX_INSN_CYCLES_LOWER_PO2, prove::segment_prover, verify};

const USAGE: &str = "usage: risc0-segment PO2 [--check]
  PO2      cycles as a power of two, from 14 to 24; the prover's default is 20
  --check  verify the seal, which needs its kernels to have run";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (po2, check) = match arguments.as_slice() {
        [po2] => (po2.parse().ok(), false),
        [po2, flag] if flag == "--check" => (po2.parse().ok(), true),
        _ => (None, false),
    };
    let Some(po2 @ 14..=24) = po2 else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };

    // Each pass takes two cycles, so the loop fills the first segment and spills into a second.
    let guest = MemoryImage::new_kernel(testutil::kernel::simple_loop(1 << (po2 - 1)));
    let session = testutil::execute(
        guest,
        po2,
        MAX_INSN_CYCLES_LOWER_PO2,
        CycleLimit::None,
        &testutil::NullSyscall,
        None,
    );
    let segment = session.expect("the guest failed").segments.swap_remove(0);
    assert_eq!(segment.po2 as usize, po2, "the guest did not fill a segment");

    let prover = segment_prover().expect("the prover did not start");
    let seal = prover.prove(&segment).expect("the proof failed");
    println!("a segment at po2 {po2}: a seal of {} words", seal.len());
    if check {
        verify(&seal).expect("the seal does not verify");
        println!("the seal verifies");
    }
    ExitCode::SUCCESS
}
