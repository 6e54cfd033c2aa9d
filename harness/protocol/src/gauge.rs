//! What the gauge prints about the machine's own card: one line for each figure.

use std::fmt::Display;

/// The gauge's exit status when the library that it was told to try is not installed.
pub const NOT_INSTALLED: u8 = 2;

/// Sizes are in bytes, and a switch is 0 or 1.
#[derive(Clone, Copy, Debug)]
pub enum Figure {
    /// How many cards CUDA shows.
    Cards,
    /// Their UUIDs, in CUDA's order, with commas between.
    Uuids,
    Name,
    /// The total that CUDA reports.
    Memory,
    SmCount,
    Integrated,
    ThreadsPerSm,
    Major,
    Minor,
    Managed,
    SharedMemory,
    Vmm,
    Pools,
    ComputeMode,
    L2Cache,
    ClockKhz,
    MemoryClockKhz,
    MemoryBusBits,
    /// The newest CUDA that the driver serves, such as 12020.
    CudaVersion,
    /// The driver's version.
    Driver,
    Vgpu,
    Mig,
    /// NVML's result code for the memory query.
    MemoryAnswer,
    /// NVML's result code for the process list.
    ProcessesAnswer,
    /// How many processes NVML lists.
    Processes,
    /// The total that NVML reports.
    Total,
    /// What other programs hold.
    Used,
    /// What is free after `gauge leave` has taken its memory.
    Free,
    FreeWithOneContext,
    FreeWithTwoContexts,
    /// The default stack limit.
    Frame,
    FreeWithDoubleFrame,
    FreeWhenFull,
}

/// A UUID as NVIDIA's tools write it, without `GPU-` or `MIG-`.
pub fn uuid_text(uuid: [u8; 16]) -> String {
    let mut text = format!("{:032x}", u128::from_be_bytes(uuid));
    for position in [20, 16, 12, 8] {
        text.insert(position, '-');
    }
    text
}

impl Figure {
    pub fn line(self, value: impl Display) -> String {
        format!("{} {value}", self as u8)
    }

    /// This figure's value in the gauge's output. `None` if the driver did not give it.
    pub fn find(self, lines: &str) -> Option<&str> {
        let start = self.line("");
        lines.lines().find_map(|line| line.strip_prefix(&start))
    }
}
