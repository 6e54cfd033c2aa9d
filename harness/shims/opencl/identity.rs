//! What the platform and its devices say that they are.

use tightfit_model::{Device, DeviceIndex, Limit, Note, Query, Vendor, identity};

use crate::abi::{self, ClStatus, Id, InfoReply};
use crate::driver as real;
use crate::objects::session;
use crate::vendor;

const PLATFORM_VERSION: u32 = 0x0901;
const PLATFORM_NAME: u32 = 0x0902;
const PLATFORM_VENDOR: u32 = 0x0903;
const PLATFORM_EXTENSIONS: u32 = 0x0904;
const PLATFORM_EXTENSIONS_WITH_VERSION: u32 = 0x0907;
const PLATFORM_ICD_SUFFIX: u32 = 0x0920;

const TYPE: u32 = 0x1000;
const VENDOR_ID: u32 = 0x1001;
const COMPUTE_UNITS: u32 = 0x1002;
const LARGEST_WORK_GROUP: u32 = 0x1004;
const LARGEST_BUFFER: u32 = 0x1010;
const GLOBAL_MEMORY: u32 = 0x101f;
const LOCAL_MEMORY_TYPE: u32 = 0x1022;
const LOCAL_MEMORY: u32 = 0x1023;
const EXECUTION_CAPABILITIES: u32 = 0x1029;
const NAME: u32 = 0x102b;
const VENDOR: u32 = 0x102c;
const VERSION: u32 = 0x102f;
const EXTENSIONS: u32 = 0x1030;
const HOST_UNIFIED_MEMORY: u32 = 0x1035;
const PARTITION_MAX_SUB_DEVICES: u32 = 0x1043;
const PARTITION_PROPERTIES: u32 = 0x1044;
const SVM_CAPABILITIES: u32 = 0x1053;
const EXTENSIONS_WITH_VERSION: u32 = 0x1060;
const DEVICE_UUID: u32 = 0x106a;
const DRIVER_UUID: u32 = 0x106b;
const LUID_VALID: u32 = 0x106c;
const LUID: u32 = 0x106d;
const NODE_MASK: u32 = 0x106e;
const PCI_BUS_INFO: u32 = 0x410f;
const NVIDIA_QUERIES: std::ops::RangeInclusive<u32> = 0x4000..=0x400a;
const NVIDIA_ARCHITECTURE: [u32; 2] = [0x4000, 0x4001];
const NVIDIA_PLACE: std::ops::RangeInclusive<u32> = 0x4008..=0x400a;
const AMD_QUERIES: std::ops::RangeInclusive<u32> = 0x4030..=0x404c;
const AMD_TOPOLOGY: u32 = 0x4037;
const AMD_BOARD_NAME: u32 = 0x4038;
const AMD_FREE_MEMORY: u32 = 0x4039;

const LARGEST_IMAGE: std::ops::RangeInclusive<u32> = 0x1011..=0x1015;
const LARGEST_CONSTANT: u32 = 0x1020;
const DOUBLE_PRECISION: u32 = 0x1032;
const IMAGE_LAYERS: u32 = 0x1041;

/// Parts of the names of the extensions that would reach memory past the hooks.
const HIDDEN_EXTENSIONS: [&str; 7] = [
    "command_buffer",
    "external_memory",
    "unified_s",
    "cl_pocl_",
    "device_address",
    "import_memory",
    "cl_khr_icd_",
];

struct VendorStrings {
    platform: &'static str,
    platform_vendor: &'static str,
    name: &'static str,
    id: u32,
    version_suffix: &'static str,
    icd_suffix: &'static str,
    extensions: &'static [&'static str],
}

fn maker(vendor: Vendor) -> VendorStrings {
    match vendor {
        Vendor::Nvidia => VendorStrings {
            platform: "NVIDIA CUDA",
            platform_vendor: "NVIDIA Corporation",
            name: "NVIDIA Corporation",
            id: 0x10de,
            version_suffix: "CUDA",
            icd_suffix: "NV",
            extensions: &["cl_nv_device_attribute_query", "cl_nv_create_buffer"],
        },
        Vendor::Amd => VendorStrings {
            platform: "AMD Accelerated Parallel Processing",
            platform_vendor: "Advanced Micro Devices, Inc.",
            name: "Advanced Micro Devices, Inc.",
            id: 0x1002,
            version_suffix: "AMD-APP",
            icd_suffix: "AMD",
            extensions: &["cl_amd_device_attribute_query"],
        },
        Vendor::Intel => VendorStrings {
            platform: "Intel(R) OpenCL Graphics",
            platform_vendor: "Intel(R) Corporation",
            name: "Intel(R) Corporation",
            id: 0x8086,
            version_suffix: "NEO",
            icd_suffix: "INTEL",
            extensions: &[],
        },
    }
}

pub unsafe fn host_is_nvidia() -> bool {
    let maker_of =
        |&device: &Id| abi::ask::<u32>(|reply| real::clGetDeviceInfo(device, VENDOR_ID, reply));
    vendor::vendor().and_then(|vendor| vendor.devices.first()).map(maker_of)
        == Some(Ok(maker(Vendor::Nvidia).id))
}

pub fn devices_of_type(kind: u64) -> Result<&'static [Id], i32> {
    let devices = vendor::vendor().map_or(&[][..], |vendor| &vendor.devices);
    match kind {
        _ if kind & abi::TYPE_GPU != 0 => Ok(devices),
        _ if kind & abi::TYPE_DEFAULT != 0 => Ok(&devices[..devices.len().min(1)]),
        1..32 => Ok(&[]),
        _ => Err(abi::INVALID_DEVICE_TYPE),
    }
}

/// The host's version number, which says what can be called, followed by the target vendor's
/// suffix.
fn version(host: &str, maker: &VendorStrings) -> String {
    format!("{} {}", host.get(..10).unwrap_or(host), maker.version_suffix)
}

unsafe fn extensions(
    host: &str,
    added: &[&str],
    with_versions: bool,
    reply: InfoReply,
) -> ClStatus {
    let offered = |name: &&str| {
        let foreign = ["cl_nv_", "cl_amd_"].iter().any(|prefix| {
            name.starts_with(prefix) && !added.iter().any(|own| own.starts_with(prefix))
        });
        !foreign
            && !added.contains(name)
            && !HIDDEN_EXTENSIONS.iter().any(|part| name.contains(part))
    };
    let names: Vec<&str> =
        host.split_whitespace().filter(offered).chain(added.iter().copied()).collect();
    if !with_versions {
        return reply.text(&names.join(" "));
    }
    // `cl_name_version`: version 1.0.0, then the name in 64 bytes.
    let mut entries = vec![[0; 68]; names.len()];
    for (entry, name) in entries.iter_mut().zip(names) {
        let length = name.len().min(63);
        entry[..4].copy_from_slice(&(1u32 << 22).to_ne_bytes());
        entry[4..4 + length].copy_from_slice(&name.as_bytes()[..length]);
    }
    reply.values(&entries)
}

pub unsafe fn platform_info(platform: Id, name: u32, reply: InfoReply) -> ClStatus {
    let first = vendor::vendor().and_then(|vendor| vendor.run.setup.target.devices.first());
    let Some(maker) = first.filter(|_| vendor::is_spoofing()).map(|device| maker(device.vendor))
    else {
        return real::clGetPlatformInfo(platform, name, reply);
    };
    let host = |name| abi::ask_text(|reply| real::clGetPlatformInfo(platform, name, reply));
    match name {
        PLATFORM_VERSION => reply.text(&version(&host(name), &maker)),
        PLATFORM_NAME => reply.text(maker.platform),
        PLATFORM_VENDOR => reply.text(maker.platform_vendor),
        PLATFORM_ICD_SUFFIX => reply.text(maker.icd_suffix),
        PLATFORM_EXTENSIONS | PLATFORM_EXTENSIONS_WITH_VERSION => {
            extensions(&host(PLATFORM_EXTENSIONS), &[], name != PLATFORM_EXTENSIONS, reply)
        }
        _ => real::clGetPlatformInfo(platform, name, reply),
    }
}

pub unsafe fn device_info(id: Id, name: u32, reply: InfoReply) -> ClStatus {
    let (index, device) = vendor::target(id).ok_or(abi::INVALID_DEVICE)?;
    note_read(name, device)?;
    if !vendor::is_spoofing() {
        return real::clGetDeviceInfo(id, name, reply);
    }
    let maker = maker(device.vendor);
    let host = |name| abi::ask_text(|reply| real::clGetDeviceInfo(id, name, reply));
    // Limits are capped at the host's, which must run what is sized from them, except in a dry run.
    let at_most = |limit: Limit| {
        let hosts = abi::ask::<u64>(|reply| real::clGetDeviceInfo(id, name, reply))?;
        reply.value(if vendor::is_dry() { limit.on(device) } else { limit.on(device).min(hosts) })
    };
    let has_doubles = Limit::Doubles.on(device) > 0;
    if is_the_hosts(name, device) && real::clGetDeviceInfo(id, name, reply).is_ok() {
        return note_architecture(id, name, device);
    }
    match name {
        TYPE => reply.value(abi::TYPE_GPU),
        VENDOR_ID => reply.value(maker.id),
        COMPUTE_UNITS => reply.value(device.sm_count),
        LARGEST_WORK_GROUP => at_most(Limit::WorkGroup),
        IMAGE_LAYERS => at_most(Limit::ImageLayers),
        _ if LARGEST_IMAGE.contains(&name) => {
            use Limit::{ImageSide, VolumeDepth, VolumeSide};
            at_most(
                [ImageSide, ImageSide, VolumeSide, VolumeSide, VolumeDepth]
                    [(name - LARGEST_IMAGE.start()) as usize],
            )
        }
        LARGEST_CONSTANT => at_most(Limit::ConstantMemory),
        DOUBLE_PRECISION if !has_doubles => reply.value(0u64),
        LARGEST_BUFFER => reply.value(device.largest_buffer.0),
        GLOBAL_MEMORY => reply.value(device.memory.0),
        LOCAL_MEMORY => reply.value(device.local_memory().0),
        // CL_LOCAL, and CL_EXEC_KERNEL alone.
        LOCAL_MEMORY_TYPE => reply.value(1u32),
        EXECUTION_CAPABILITIES => reply.value(1u64),
        NAME => reply.text(&device.api_name),
        VENDOR => reply.text(maker.name),
        VERSION => reply.text(&version(&host(name), &maker)),
        EXTENSIONS | EXTENSIONS_WITH_VERSION => {
            let added = [maker.extensions, &["cl_khr_device_uuid", "cl_khr_pci_bus_info"]].concat();
            let offered = host(EXTENSIONS)
                .replace("cl_khr_fp64", if has_doubles { "cl_khr_fp64" } else { "" });
            extensions(&offered, &added, name != EXTENSIONS, reply)
        }
        HOST_UNIFIED_MEMORY | PARTITION_MAX_SUB_DEVICES | LUID_VALID | NODE_MASK => {
            reply.value(0u32)
        }
        PARTITION_PROPERTIES => reply.value(0usize),
        // Coarse-grained only: with the finer kinds, any host memory could stand in for the
        // device's.
        SVM_CAPABILITIES => {
            reply.value(abi::ask::<u64>(|reply| real::clGetDeviceInfo(id, name, reply))? & 1)
        }
        DEVICE_UUID | DRIVER_UUID => {
            reply.value(identity::uuid(if name == DEVICE_UUID { index } else { DeviceIndex(0) }))
        }
        LUID => reply.value([0u8; 8]),
        PCI_BUS_INFO => reply.value([0, identity::pci_bus(index), 0, 0]),
        _ if NVIDIA_QUERIES.contains(&name) => nvidia_info(index, device, name, reply),
        _ if AMD_QUERIES.contains(&name) => amd_info(index, device, name, reply),
        _ => real::clGetDeviceInfo(id, name, reply).or_else(|code| {
            if !vendor::on_gpu() {
                let query = format!("clGetDeviceInfo({name:#x})");
                session()?.note("clGetDeviceInfo", Note::Unanswered { query });
            }
            Err(code)
        }),
    }
}

/// Whether the host's answer must stand. Programs match a card's UUID and PCI address with CUDA's
/// and NVML's, and compile for its architecture.
unsafe fn is_the_hosts(name: u32, device: &Device) -> bool {
    let is_nvidias = NVIDIA_ARCHITECTURE.contains(&name) || NVIDIA_PLACE.contains(&name);
    let is_identity = [DEVICE_UUID, DRIVER_UUID, PCI_BUS_INFO].contains(&name);
    (is_identity || is_nvidias && device.vendor == Vendor::Nvidia)
        && vendor::on_gpu()
        && host_is_nvidia()
}

unsafe fn note_architecture(id: Id, name: u32, device: &Device) -> ClStatus {
    let (target, host) = (device.compute_capability, |name| {
        abi::ask::<u32>(|reply| real::clGetDeviceInfo(id, name, reply))
    });
    if NVIDIA_ARCHITECTURE.contains(&name)
        && NVIDIA_ARCHITECTURE.map(host) != [Ok(target.major), Ok(target.minor)]
    {
        session()?.note("clGetDeviceInfo", Note::HostArchitecture { target });
    }
    Ok(())
}

fn note_read(name: u32, device: &Device) -> ClStatus {
    let mut session = session()?;
    let query = match name {
        GLOBAL_MEMORY | LARGEST_BUFFER => Query::TotalMemory,
        NAME | AMD_BOARD_NAME => Query::Name,
        COMPUTE_UNITS => Query::SmCount,
        LOCAL_MEMORY => Query::SharedMemory,
        AMD_FREE_MEMORY if device.vendor == Vendor::Amd => Query::FreeMemory,
        0x4000 | 0x4001 if device.vendor == Vendor::Nvidia => Query::ComputeCapability,
        _ => return Ok(()),
    };
    session.note("clGetDeviceInfo", Note::Read { query });
    Ok(())
}

unsafe fn nvidia_info(
    index: DeviceIndex,
    device: &Device,
    name: u32,
    reply: InfoReply,
) -> ClStatus {
    if device.vendor != Vendor::Nvidia {
        return Err(abi::INVALID_VALUE);
    }
    reply.value(match name - NVIDIA_QUERIES.start() {
        0 => device.compute_capability.major,
        1 => device.compute_capability.minor,
        2 => 65536, // Registers in a block.
        3 => 32,    // Threads in a warp.
        4 => 1,     // Copies overlap with kernels.
        7 => 2,     // Copy engines.
        8 => identity::pci_bus(index),
        _ => 0, // The kernel timeout, integrated memory, and the PCI slot and domain.
    })
}

unsafe fn amd_info(index: DeviceIndex, device: &Device, name: u32, reply: InfoReply) -> ClStatus {
    match name {
        _ if device.vendor != Vendor::Amd => Err(abi::INVALID_VALUE),
        AMD_BOARD_NAME => reply.text(&device.api_name),
        AMD_FREE_MEMORY => {
            reply.value([(device.free(session()?.used(index)).0 / 1024) as usize; 2])
        }
        AMD_TOPOLOGY => {
            // `cl_device_topology_amd`: the kind, PCIe, then padding, bus, device and function.
            let mut topology = [0u8; 24];
            topology[..4].copy_from_slice(&1u32.to_ne_bytes());
            topology[21] = identity::pci_bus(index) as u8;
            reply.value(topology)
        }
        // The preferred work group and the largest, the preferred constant buffer, a timer's
        // offset.
        0x4030 => reply.value(Limit::WorkGroup.on(device)),
        0x4031 => reply.value(Limit::RequiredWorkGroup.on(device)),
        0x4033 => reply.value(16usize << 10),
        0x4036 => reply.value(0u64),
        0x4034 => reply.value(0u32),
        0x4040..=0x404c => {
            // The name is `gfx`, the generation, and two more digits. Older ones have code names.
            let digits = device
                .api_name
                .strip_prefix("gfx")
                .and_then(|it| it.get(..it.len().checked_sub(2)?));
            let generation = digits.and_then(|digits| digits.parse().ok()).unwrap_or(8);
            let (simd_width, wavefront) = if generation >= 10 { (32, 32) } else { (16, 64) };
            reply.value(match name {
                0x4040 | 0x4045 => 4, // SIMDs in a compute unit, and banks in a memory channel.
                0x4041 => simd_width,
                0x4042 => 1, // The width of a SIMD instruction.
                0x4043 => wavefront,
                0x4044 => 8,   // Memory channels.
                0x4046 => 256, // The width of a bank.
                0x4047 => device.local_memory().0 as u32,
                0x4048 => 32, // Banks of local memory.
                0x404a => generation,
                0x404c => 2, // Asynchronous queues.
                _ => 0,
            })
        }
        _ => Err(abi::INVALID_VALUE),
    }
}
