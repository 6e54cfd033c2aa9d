//! The causes that a refusal states by itself.

use tightfit_model::{Bytes, Capability, Device, Reason, Refusal, Space};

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
                limit(device.address_space.unwrap_or_default(), "of reserved address space")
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
        Capability::NvmlMemory => "cuMemGetInfo gives the figures there",
        Capability::NvmlProcesses => "treat the list as optional",
    }
}
