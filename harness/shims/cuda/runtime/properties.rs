//! `cudaDeviceProp`, which each major version lays out in its own way.

use tightfit_cuda_abi::{INVALID_VALUE, Ordinal, Ptr, Status, ask, require};

use crate::device;
use crate::driver::*;

const NAME_LENGTH: usize = 256;

struct Layout {
    major: usize,
    size: usize,
    uuid: usize,
    total: usize,
    /// The offset of each field that is one of the driver's attributes, and that attribute.
    fields: &'static [(usize, u32)],
}

const LAYOUTS: &[Layout] = &include!("generated/properties.rs");

fn fill(out: Ptr<u8>, device: Ordinal, major: usize) -> Status {
    let layout = LAYOUTS.iter().find(|layout| layout.major == major).ok_or(INVALID_VALUE)?;
    require(!out.is_null(), INVALID_VALUE)?;
    device::start()?;
    let mut bytes = vec![0; layout.size];
    cuDeviceGetName(bytes.as_mut_slice().into(), NAME_LENGTH as i32, device)?;
    let mut put = |at: usize, value: &[u8]| bytes[at..][..value.len()].copy_from_slice(value);
    put(layout.uuid, &ask(|out| cuDeviceGetUuid_v2(out, device))?);
    put(layout.total, &ask(|out| cuDeviceTotalMem_v2(out, device))?.to_le_bytes());
    for &(offset, attribute) in layout.fields {
        // A `size_t` field keeps zeros in its upper half.
        put(offset, &ask(|out| cuDeviceGetAttribute(out, attribute, device))?.to_le_bytes());
    }
    // SAFETY: the program's headers gave the structure this size.
    unsafe { out.each(layout.size) }.zip(bytes).try_for_each(|(place, byte)| place.set(byte))
}

functions! {
    // CUDA 12 keeps the plain name for programs that were compiled before it.
    cudaGetDeviceProperties(call, out: Ptr<u8>, device: Ordinal) {
        fill(out, device, if call.major() == 12 { 11 } else { call.major() })
    }

    cudaGetDeviceProperties_v2(call, out: Ptr<u8>, device: Ordinal) {
        fill(out, device, call.major())
    }
}
