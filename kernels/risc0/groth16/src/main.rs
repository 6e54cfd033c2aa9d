//! RISC Zero's Groth16 wrap, on a key that has the real one's shape and holds only zeros.
//!
//! The real key is a download of 3.6 GB, and what the prover takes depends only on its counts. No
//! proof that this program makes can verify.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use risc0_groth16_sys::{ProverParams, SetupParams, prove};

// The prover's C++ calls it.
extern crate blst;

/// circom's published figures for RISC Zero's circuit `stark_verify`.
const WIRES: u64 = 5_635_930;
const PUBLIC_WIRES: u64 = 5;
const CONSTRAINTS: u64 = 5_676_573;
const DOMAIN: u64 = 1 << 23;
/// The published length of `preprocessed_coeffs.bin`.
const COEFFICIENTS_FILE: u64 = 1_442_123_704;

/// Sizes in bytes, over BN254.
const SCALAR: u64 = 32;
const G1: u64 = 64;
const G2: u64 = 128;
const COEFFICIENT: u64 = 48;

/// The ten sections of a snarkjs key. Those that the prover skips are left empty.
fn write_key(path: &Path) -> io::Result<()> {
    let word = |value: u64| (value as u32).to_le_bytes().to_vec();
    let prime = [word(SCALAR), vec![0; SCALAR as usize]].concat();
    let counts = [prime.clone(), prime, word(WIRES), word(PUBLIC_WIRES), word(DOMAIN)].concat();
    let groth16 = word(1);
    // Each section's first bytes, and how many zeros follow them.
    let sections = [
        (groth16, 0),
        (counts, 3 * G1 + 3 * G2),
        (vec![], 0),
        (vec![], 0),
        (vec![], WIRES * G1),
        (vec![], WIRES * G1),
        (vec![], WIRES * G2),
        (vec![], (WIRES - PUBLIC_WIRES - 1) * G1),
        (vec![], DOMAIN * G1),
        (vec![], 0),
    ];
    let mut key = File::create(path)?;
    key.write_all(&[b"zkey".to_vec(), word(1), word(sections.len() as u64)].concat())?;
    for (number, (start, zeros)) in (1..).zip(sections) {
        let length = (start.len() as u64 + zeros).to_le_bytes().to_vec();
        key.write_all(&[word(number), length, start].concat())?;
        key.seek(SeekFrom::Current(zeros as i64))?;
    }
    Ok(())
}

/// Assumed: each constraint has a row in both matrices, and the matrices are equally full. Their
/// sum is all that the prover allocates by, and the file's length gives that.
fn write_coefficients(path: &Path) -> io::Result<()> {
    let (header, row_starts) = (4 * 8, 2 * CONSTRAINTS * 4);
    let all = (COEFFICIENTS_FILE - header - row_starts) / COEFFICIENT;
    let counts = [all / 2, all - all / 2, CONSTRAINTS, CONSTRAINTS];
    let mut file = File::create(path)?;
    file.write_all(&counts.map(u64::to_le_bytes).concat())?;
    file.set_len(COEFFICIENTS_FILE)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let setup = SetupParams::new(folder.path())?;
    write_key(setup.srs_path.as_path())?;
    write_coefficients(setup.pcoeffs_path.as_path())?;
    // Three points of G1 and one of G2 as the prover keeps them, and a fourth of G1 for H.
    fs::write(setup.fres_path.as_path(), [0; 576])?;

    let witness = vec![0u128; 2 * WIRES as usize];
    prove(&ProverParams::new(folder.path(), witness.as_ptr().cast())?, &setup)?;
    println!("a Groth16 proof over {WIRES} wires");
    Ok(())
}
