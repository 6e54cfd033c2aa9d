//! What the dry driver says of its devices.

use tightfit_client::run;
use tightfit_cuda_abi::{
    self as cuda_abi, Code, INVALID_DEVICE, INVALID_VALUE, LOCATION_DEVICE, Location, Ordinal, Ptr,
    Status, Text, TextBuffer, attribute,
};
use tightfit_model::{Constant, Device, Note, identity};

use crate::{initialised, require};

/// Attributes 1 to 147 of an H200 on driver 580. They answer whatever the target does not decide.
const RECORDED: [i32; 147] = [
    1024, 1024, 1024, 64, 2147483647, 65535, 65535, 49152, 65536, 32, 2147483647, 65536, 1980000,
    512, 1, 132, 0, 0, 1, 0, 131072, 131072, 65536, 16384, 16384, 16384, 32768, 32768, 2048, 512,
    1, 1, 0, 6, 0, 3201000, 6016, 62914560, 2048, 3, 1, 32768, 2048, 1, 32768, 32768, 8192, 8192,
    32768, 0, 32, 32768, 32768, 2046, 32768, 131072, 65536, 16384, 16384, 16384, 32768, 2048,
    32768, 32768, 2048, 32768, 32768, 2046, 268435456, 131072, 65000, 2097120, 32768, 32768, 9, 0,
    32768, 1, 1, 1, 233472, 65536, 1, 0, 0, 0, 2, 0, 1, 1, 1, 0, 0, 0, 1, 1, 232448, 0, 1, 0, 0, 1,
    1, 0, 0, 32, 1, 39321600, 134217728, 1, 1024, 1, 1, 1, 1, 1, 1, 100, 9, 1, 1, 1, 1, 1, 1, 4, 1,
    1, 1, 0, -1, 0, 0, 0, 0, 0, 0, 0, 590680286, 415174878, 1, 1, 0, 1, 1, 0, 0,
];

const BLOCKS_PER_SM: u32 = 106;
const RESERVED_SHARED: u32 = 111;
const CLUSTER_LAUNCH: u32 = 120;
const TENSOR_MAPS: u32 = 127;

pub fn device(ordinal: Ordinal) -> Result<&'static Device, Code> {
    let index = cuda_abi::pick(initialised()?, ordinal)?;
    Ok(&run().ok_or(INVALID_DEVICE)?.setup.target.devices[index.position()])
}

pub fn check_location(location: Location) -> Status {
    match location.kind {
        LOCATION_DEVICE => device(location.id).map(drop),
        kind => require((2..=4).contains(&kind), INVALID_VALUE),
    }
}

fn bus(ordinal: Ordinal) -> Result<u32, Code> {
    cuda_abi::pick(initialised()?, ordinal).map(identity::pci_bus)
}

fn read(number: u32, ordinal: Ordinal) -> Result<i32, Code> {
    let device = device(ordinal)?;
    let version = device.compute_capability;
    let is_newer_driver = device.cuda_version.is_none_or(|it| (it.major, it.minor) > (13, 0));
    Ok(match number {
        attribute::SM_COUNT => device.sm_count as i32,
        attribute::THREADS_PER_SM => device.threads_per_sm as i32,
        attribute::MAJOR => version.major as i32,
        attribute::MINOR => version.minor as i32,
        attribute::SHARED_OPT_IN => device.shared_memory.0 as i32,
        attribute::SHARED_PER_SM => device.shared_per_sm().0 as i32,
        attribute::PCI_BUS => bus(ordinal)? as i32,
        attribute::PCI_DEVICE => 0,
        BLOCKS_PER_SM => device.constants[Constant::BlocksPerSm].0 as i32,
        RESERVED_SHARED => device.constants[Constant::ReservedShared].0 as i32,
        CLUSTER_LAUNCH | TENSOR_MAPS => i32::from(device.constants[Constant::Cluster].0 > 1),
        // Features that are newer than the recording, and that the dry driver does not have.
        148 | 151..=156 | 158 | 159 | 161 if is_newer_driver => 0,
        _ => *RECORDED.get((number as usize).wrapping_sub(1)).ok_or_else(|| unknown(number))?,
    })
}

/// A driver that is newer than the recording may have the attribute.
fn unknown(number: u32) -> Code {
    if number > 0 {
        let query = format!("cuDeviceGetAttribute for attribute {number}");
        cuda_abi::note("cuDeviceGetAttribute", Note::Unanswered { query });
    }
    INVALID_VALUE
}

exports! {
    after initialised;

    cuDeviceGetCount(count: Ptr<i32>) {
        count.set(initialised()?.len() as i32)
    }

    cuDeviceGet(out: Ptr<Ordinal>, ordinal: Ordinal) {
        device(ordinal)?;
        out.set(ordinal)
    }

    cuDeviceGetName(name: TextBuffer, length: i32, ordinal: Ordinal) {
        // SAFETY: the program gave this length.
        unsafe { name.fill(length, &device(ordinal)?.api_name) }
    }

    cuDeviceGetUuid | cuDeviceGetUuid_v2(uuid: Ptr<[u8; 16]>, ordinal: Ordinal) {
        uuid.set(identity::uuid(cuda_abi::pick(initialised()?, ordinal)?))
    }

    cuDeviceGetPCIBusId(text: TextBuffer, length: i32, ordinal: Ordinal) {
        // SAFETY: the program gave this length.
        unsafe { text.fill(length, &cuda_abi::bus_id(bus(ordinal)?)) }
    }

    cuDeviceGetByPCIBusId(out: Ptr<Ordinal>, text: Text) {
        out.set(cuda_abi::at_bus_id(initialised()?, text)?)
    }

    cuDeviceTotalMem(total: Ptr<u32>, ordinal: Ordinal) {
        total.set(device(ordinal)?.memory.0.try_into().unwrap_or(u32::MAX))
    }

    cuDeviceTotalMem_v2(total: Ptr<u64>, ordinal: Ordinal) {
        total.set(device(ordinal)?.memory.0)
    }

    cuDeviceGetAttribute(value: Ptr<i32>, number: u32, ordinal: Ordinal) {
        value.set(read(number, ordinal)?)
    }

    cuDeviceComputeCapability(major: Ptr<i32>, minor: Ptr<i32>, ordinal: Ordinal) {
        major.set(read(attribute::MAJOR, ordinal)?)?;
        minor.set(read(attribute::MINOR, ordinal)?)
    }

    // The fields of `CUdevprop` are the first attributes, in order.
    cuDeviceGetProperties(properties: Ptr<[i32; 14]>, ordinal: Ordinal) {
        device(ordinal)?;
        properties.set(std::array::from_fn(|at| RECORDED[at]))
    }
}
