//! The attributes that follow from the card's own hardware and from its machine.

use tightfit_model::{Capability, Constant, Device, Query};

use crate::hook::on_gpu;

const CLOCK: u32 = 13;
const KERNEL_TIMEOUT: u32 = 17;
const INTEGRATED: u32 = 18;
const COMPUTE_MODE: u32 = 20;
const MEMORY_CLOCK: u32 = 36;
const MEMORY_BUS: u32 = 37;
const L2_CACHE: u32 = 38;
const DOUBLE_RATIO: u32 = 87;
const PERSISTING_L2: u32 = 108;
const POLICY_WINDOW: u32 = 109;

/// `CU_COMPUTEMODE_EXCLUSIVE_PROCESS`.
const EXCLUSIVE_PROCESS: u64 = 3;

/// The attributes that read 0 on a device without each capability.
const SWITCHES: [(Capability, &[u32]); 5] = [
    (Capability::Pools, &[115, 142, 144]),
    (Capability::PoolExport, &[119]),
    (Capability::Managed, &[83]),
    (Capability::ConcurrentManaged, &[88, 89, 100, 101]),
    (Capability::Vmm, &[102, 103, 107, 110, 128, 132, 141, 145]),
];

/// Fabric handles and multicast, which only the data centre cards of 9.0 and 10.x have.
const NEEDS_A_FABRIC: [u32; 2] = [128, 132];

fn switch(which: u32) -> Option<Capability> {
    SWITCHES.iter().find(|(_, attributes)| attributes.contains(&which)).map(|&(it, _)| it)
}

/// What a program learns from one of these attributes.
pub fn query(which: u32) -> Option<Query> {
    match which {
        CLOCK | MEMORY_CLOCK | MEMORY_BUS | L2_CACHE | PERSISTING_L2 => Some(Query::Hardware),
        COMPUTE_MODE | KERNEL_TIMEOUT => Some(Query::Capability),
        _ => switch(which).map(|_| Query::Capability),
    }
}

/// The target's value of an attribute. `beneath` is the value that the underlying driver gave.
pub fn answer(which: u32, target: &Device, beneath: i32) -> i32 {
    let (hardware, constants) = (target.hardware, &target.constants);
    let persisting = hardware.l2_cache.0 / 8 * constants[Constant::PersistingEighths].0;
    let value = match which {
        CLOCK => u64::from(hardware.clock_mhz) * 1000,
        MEMORY_CLOCK => u64::from(hardware.memory_clock_mhz) * 1000,
        MEMORY_BUS => hardware.memory_bus_bits.into(),
        L2_CACHE => hardware.l2_cache.0,
        // The host's card has to grant what the program sets aside.
        PERSISTING_L2 if on_gpu() => persisting.min(beneath as u64),
        PERSISTING_L2 => persisting,
        POLICY_WINDOW if persisting == 0 => 0,
        DOUBLE_RATIO => constants[Constant::DoubleRatio].0,
        // On a GPU this stays the host's: a program that sees it passes the card plain host
        // pointers.
        INTEGRATED if !on_gpu() => constants[Constant::Integrated].0,
        COMPUTE_MODE if target.exclusive => EXCLUSIVE_PROCESS,
        COMPUTE_MODE => 0,
        KERNEL_TIMEOUT if target.windows => 1,
        _ if switch(which).is_some_and(|capability| !target.has(capability)) => 0,
        _ if NEEDS_A_FABRIC.contains(&which)
            && !matches!(target.compute_capability.major, 9 | 10) =>
        {
            0
        }
        _ => return beneath,
    };
    value.try_into().unwrap_or(i32::MAX)
}
