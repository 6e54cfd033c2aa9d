//! One FFT or multiexp: its command line, its blank inputs and its last line of output.

use std::alloc::{Layout, alloc_zeroed};
use std::fmt;

use anyhow::{Result, ensure};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Operation {
    Fft,
    Multiexp,
}

/// Runs one step of a Filecoin proof on the first GPU.
#[derive(clap::Parser)]
pub struct Job {
    pub operation: Operation,
    /// The size, as a power of two. A 32 GiB sector has 27.
    #[arg(value_parser = clap::value_parser!(u32).range(1..=30))]
    pub log_size: u32,
    /// Use real inputs, go through any fall back, and compare the result with the CPU's.
    /// Without it the inputs are zeros that take no host memory.
    #[arg(long)]
    pub check: bool,
}

/// Where a result was computed.
#[derive(Clone, Copy)]
pub enum Processor {
    Gpu,
    Cpu,
}

impl Job {
    pub fn size(&self) -> usize {
        1 << self.log_size
    }

    /// Ends a checked job, and fails if its result was wrong.
    pub fn report_checked(&self, processor: Processor, equal: bool) -> Result<()> {
        let place = match processor {
            Processor::Gpu => "on the device",
            Processor::Cpu => "after falling back",
        };
        ensure!(equal, "{self} {place}: differs from the CPU's");
        println!("{self} {place}: equal to the CPU's");
        Ok(())
    }

    /// Ends a job on blank inputs. At full size the CPU's part would take minutes.
    pub fn report_unchecked(&self, processor: Processor) {
        match processor {
            Processor::Gpu => println!("{self} on the device: not checked"),
            Processor::Cpu => println!("{self}: stopped at the fall back to the CPU"),
        }
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.operation {
            Operation::Fft => "FFT",
            Operation::Multiexp => "multiexp",
        };
        write!(f, "{name} of 2^{}", self.log_size)
    }
}

/// `len` zeroed values whose pages take no memory until they are written.
///
/// # Safety
/// All zero bytes must be a valid `T`.
pub unsafe fn blank<T>(len: usize) -> Result<Vec<T>> {
    let layout = Layout::array::<T>(len)?;
    assert_ne!(layout.size(), 0);
    // SAFETY: the size is not zero.
    let start = unsafe { alloc_zeroed(layout) };
    ensure!(
        !start.is_null(),
        "the host refused {} bytes of address space for the inputs",
        layout.size()
    );
    // SAFETY: the global allocator gave this block with the layout of `len` values, and the
    // caller vouches that zeros are valid ones.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), len, len) })
}
