//! One Groth16 proof by Filecoin's prover, for a made-up circuit of 2^N constraints.

use std::io::{self, Seek, SeekFrom, Write};

use blst::{blst_p1_affine, blst_p2_affine};
use supraseal_c2::{Assignment, SRS, generate_groth16_proofs};
use tempfile::NamedTempFile;

type Scalar = [u64; 4];

/// The bytes of a point of each group, in a parameter file.
const G1: usize = 96;
const G2: usize = 192;

/// The constraints alone set the largest buffers, so the witness is kept small.
const WITNESS: usize = 1 << 16;

#[repr(C)]
#[derive(Default)]
struct Proof(blst_p1_affine, blst_p2_affine, blst_p1_affine);

/// A sparse file of zeros, with the counts of a real one: the key, then ic, h, l, a and both b.
fn parameters(constraints: usize) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    file.seek(SeekFrom::Start(3 * (G1 + G2) as u64))?;
    let all = WITNESS + 1;
    for (count, size) in
        [(1, G1), (constraints - 1, G1), (WITNESS, G1), (all, G1), (all, G1), (all, G2)]
    {
        file.write_all(&(count as u32).to_be_bytes())?;
        file.seek_relative((count * size) as i64)?;
    }
    file.write_all(&[0])?;
    Ok(file)
}

fn main() -> io::Result<()> {
    let size = std::env::args().nth(1).and_then(|size| size.parse::<u32>().ok());
    let size =
        size.filter(|size| (17..=28).contains(size)).expect("usage: supraseal-c2 N, from 17 to 28");
    let file = parameters(1 << size)?;
    let srs = SRS::try_new(file.path().to_owned(), false)
        .map_err(|error| io::Error::other(String::from(error)))?;
    let evaluations = vec![Scalar::default(); 1 << size];
    let witness: Vec<Scalar> = vec![[2, 0, 0, 0]; WITNESS];
    let dense = vec![usize::MAX; WITNESS / 64];
    let assignment = Assignment {
        a_aux_density: dense.as_ptr(),
        a_aux_bit_len: WITNESS,
        a_aux_popcount: WITNESS,
        b_inp_density: dense.as_ptr(),
        b_inp_bit_len: 1,
        b_inp_popcount: 1,
        b_aux_density: dense.as_ptr(),
        b_aux_bit_len: WITNESS,
        b_aux_popcount: WITNESS,
        a: evaluations.as_ptr(),
        b: evaluations.as_ptr(),
        c: evaluations.as_ptr(),
        abc_size: evaluations.len(),
        inp_assignment_data: witness.as_ptr(),
        inp_assignment_size: 1,
        aux_assignment_data: witness.as_ptr(),
        aux_assignment_size: WITNESS,
    };
    generate_groth16_proofs(
        &[assignment],
        &witness[..1],
        &witness[..1],
        &mut [Proof::default()],
        &srs,
    );
    println!("made a proof of 2^{size} constraints");
    Ok(())
}
