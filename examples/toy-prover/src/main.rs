//! `toy-prover PO2`: works on a trace of 2^PO2 rows.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let po2: u32 = std::env::args().nth(1).ok_or("usage: toy-prover PO2")?.parse()?;
    let rows = 1usize.checked_shl(po2).filter(|&rows| rows >= 4).ok_or("PO2 is out of range")?;
    println!("{:?}", toy_prover::square(&[2, 3, 4], rows)?);
    Ok(())
}
