//! The causes that follow from a refusal's reason alone, such as a limit or a missing capability.

use tightfit_model::{Bytes, Capability, CudaVersion, Device, Reason, Refusal, Space};

use crate::outcome::{Cause, CauseKind};

impl Cause {
    pub(super) fn new(kind: CauseKind, bytes: Bytes, text: String) -> Self {
        Self { kind, text, detail: None, kernel: None, bytes: bytes.0 }
    }

    pub(super) fn with(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    /// `None` when the device's memory ran short, which takes more than the refusal to explain.
    pub(super) fn of_limit(refusal: &Refusal, device: &Device) -> Option<Self> {
        let name = &device.name;
        let limit = |size: Bytes, of: &str| {
            Self::new(CauseKind::Limit, size, format!("a limit: {name} allows {size} {of}"))
        };
        Some(match refusal.reason {
            Reason::Memory(_) => return None,
            Reason::Lacks(capability) => {
                let text = format!("a missing capability: {name} lacks {capability}");
                Self::new(CauseKind::Capability, Bytes::ZERO, text).with(way_around(capability))
            }
            Reason::LargestBuffer => limit(device.largest_buffer, "in one buffer")
                .with("CL_DEVICE_MAX_MEM_ALLOC_SIZE gives the limit; split the buffer"),
            Reason::SharedMemory => {
                limit(refusal.requested - refusal.shortfall, "of shared memory in a block")
            }
            Reason::Limit(Space::Address) => {
                let cause =
                    limit(device.address_space.unwrap_or_default(), "of reserved address space");
                match refusal.requested == device.pool_addresses(None) {
                    true => cause.with(
                        "a pool reserves twice the card's memory, unless it is given a `maxSize`",
                    ),
                    false => cause,
                }
            }
            Reason::Limit(_) => {
                limit(device.pinned_limit.unwrap_or_default(), "of pinned host memory")
            }
            Reason::Exceeds { .. } => Self::new(
                CauseKind::Limit,
                Bytes::ZERO,
                format!("a limit of {name}: the program asked for {}", refusal.reason),
            ),
            Reason::NoCode(built) => {
                let wanted = device.compute_capability;
                let text = format!(
                    "no code for the card: the module has code for {built}, and {name} is {wanted}"
                );
                Self::new(CauseKind::Capability, Bytes::ZERO, text)
                    .with(format!("build it for sm_{}{} too", wanted.major, wanted.minor))
            }
            Reason::ProcessLimit => limit(
                device.process_limit.unwrap_or_default(),
                "for each process, with its context",
            ),
            Reason::Exclusive => {
                let text =
                    format!("exclusive mode: {name} allows one context, and has one already");
                Self::new(CauseKind::Limit, Bytes::ZERO, text)
                    .with("use the card from one process, share it through MPS, or run `nvidia-smi -c DEFAULT`")
            }
            Reason::NewerPtx { ptx, driver } => {
                let wanted = device.compute_capability;
                let machine_code =
                    format!(", or add machine code for sm_{}{}", wanted.major, wanted.minor);
                let toolkit = format!("CUDA {driver} or earlier{machine_code}");
                old_driver(&format!("PTX {ptx}"), ptx.needs(), driver, &toolkit)
            }
            Reason::NewerRuntime { runtime, driver } => {
                old_driver("the program", runtime, driver, &format!("CUDA {}", driver.major))
            }
            Reason::NewerLibrary { cuda } => {
                let own = device.compute_capability;
                let text = format!(
                    "an old card: CUDA {cuda}'s libraries need 7.5 or later, and {name} is {own}"
                );
                Self::new(CauseKind::Capability, Bytes::ZERO, text).with("use a build for CUDA 12")
            }
            Reason::NarrowFloats { bits, needs } => {
                let own = device.compute_capability;
                let text =
                    format!("an old card: FP{bits} needs {needs} or later, and {name} is {own}");
                Self::new(CauseKind::Capability, Bytes::ZERO, text)
            }
            Reason::PoolLimit => {
                let text = "a limit: the program set a maximum size for this pool";
                Self::new(CauseKind::Limit, Bytes::ZERO, text.into())
            }
            Reason::Injected(_) => {
                let text = "a fault: the run was told to refuse this call";
                Self::new(CauseKind::Fault, Bytes::ZERO, text.into())
            }
        })
    }
}

fn old_driver(what: &str, needed: CudaVersion, driver: CudaVersion, toolkit: &str) -> Cause {
    let text = format!("an old driver: {what} needs CUDA {needed}, and the driver serves {driver}");
    let newer = match needed.branch() {
        Some(branch) => format!("driver {branch} or later"),
        None => format!("a driver for CUDA {needed}"),
    };
    Cause::new(CauseKind::Capability, Bytes::ZERO, text)
        .with(format!("install {newer}, or build with {toolkit}"))
}

fn way_around(capability: Capability) -> &'static str {
    match capability {
        Capability::Pools => {
            "check CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, and fall back to cuMemAlloc"
        }
        Capability::Managed => {
            "check CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, and fall back to cuMemAlloc"
        }
        Capability::Vmm => {
            "check CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, and fall back to cuMemAlloc"
        }
        Capability::ConcurrentManaged => {
            "check CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, and leave out prefetches and advice"
        }
        Capability::PoolExport => {
            "check CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, and ask for no handle type"
        }
        Capability::PeerAccess => "check cuDeviceCanAccessPeer; cuMemcpyPeer works without it",
        Capability::NvmlMemory => "cuMemGetInfo gives the figures there",
        Capability::NvmlProcesses => "treat the list as optional",
    }
}
