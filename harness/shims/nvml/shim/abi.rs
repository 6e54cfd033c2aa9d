//! Types and codes from `nvml.h`.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use tightfit_client::sys;

/// `nvmlReturn_t`.
pub type NvmlReturn = c_int;

pub const SUCCESS: NvmlReturn = 0;
pub const UNINITIALIZED: NvmlReturn = 1;
pub const INVALID_ARGUMENT: NvmlReturn = 2;
pub const NOT_SUPPORTED: NvmlReturn = 3;
pub const NOT_FOUND: NvmlReturn = 6;
pub const INSUFFICIENT_SIZE: NvmlReturn = 7;
pub const DRIVER_NOT_LOADED: NvmlReturn = 9;
pub const FUNCTION_NOT_FOUND: NvmlReturn = 13;
pub const ARGUMENT_VERSION_MISMATCH: NvmlReturn = 25;
pub const UNKNOWN: NvmlReturn = 999;

/// `nvmlDevice_t`.
pub type DeviceHandle = *mut c_void;

/// A pointer to the program's `T`, or null. Only a C caller makes one, and NVML's documentation
/// requires it to point to enough memory.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

impl<T> Out<T> {
    pub fn checked(self) -> Result<Self, NvmlReturn> {
        if self.0.is_null() { Err(INVALID_ARGUMENT) } else { Ok(self) }
    }

    pub fn get(self) -> Result<T, NvmlReturn> {
        // SAFETY: the type's contract.
        self.checked().map(|out| unsafe { out.0.read() })
    }

    pub fn put(self, value: T) -> Result<(), NvmlReturn> {
        // SAFETY: the type's contract.
        self.checked().map(|out| unsafe { out.0.write(value) })
    }

    /// Fills an array that the program says has room for `capacity`.
    pub fn put_all(self, capacity: u32, values: &[T]) -> Result<(), NvmlReturn> {
        if values.len() > capacity as usize {
            return Err(INSUFFICIENT_SIZE);
        }
        if !values.is_empty() {
            // SAFETY: the type's contract, for the capacity that the program gave.
            unsafe { ptr::copy_nonoverlapping(values.as_ptr(), self.checked()?.0, values.len()) };
        }
        Ok(())
    }

    /// Checks the `NVML_STRUCT_VERSION` at the start of `T`, and gives it back.
    pub fn version(self, number: u32) -> Result<u32, NvmlReturn> {
        let wanted = size_of::<T>() as u32 | number << 24;
        (Out(self.0.cast::<u32>()).get()? == wanted)
            .then_some(wanted)
            .ok_or(ARGUMENT_VERSION_MISMATCH)
    }
}

impl Out<u8> {
    pub fn put_text(self, capacity: u32, text: &str) -> Result<(), NvmlReturn> {
        self.checked()?.put_all(capacity, &[text.as_bytes(), &[0]].concat())
    }
}

/// The program's C string, or null. Only a C caller makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct NvmlText(*const c_char);

impl NvmlText {
    pub fn get(self) -> Result<String, NvmlReturn> {
        if self.0.is_null() {
            return Err(INVALID_ARGUMENT);
        }
        // SAFETY: the type's contract.
        Ok(String::from_utf8_lossy(unsafe { sys::bytes_at(self.0) }).into_owned())
    }
}

/// A `char[N]`, cut to leave room for the NUL.
pub fn characters<const N: usize>(text: &str) -> [u8; N] {
    let mut array = [0; N];
    let length = text.len().min(N - 1);
    array[..length].copy_from_slice(&text.as_bytes()[..length]);
    array
}

#[repr(C)]
pub struct MemoryV1 {
    pub total: u64,
    pub free: u64,
    pub used: u64,
}

#[repr(C)]
pub struct MemoryV2 {
    pub version: u32,
    pub total: u64,
    pub reserved: u64,
    pub free: u64,
    pub used: u64,
}

#[repr(C)]
pub struct PciAddress {
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    pub device_id: u32,
    pub subsystem_id: u32,
}

/// What every version of `nvmlPciInfo_t` starts with.
#[repr(C)]
pub struct PciInfo {
    pub legacy_bus_id: [u8; 16],
    pub address: PciAddress,
}

#[repr(C)]
pub struct PciInfoV3 {
    pub legacy: PciInfo,
    pub bus_id: [u8; 32],
}

#[repr(C)]
pub struct PciInfoExt {
    pub version: u32,
    pub address: PciAddress,
    pub base_class: u32,
    pub sub_class: u32,
    pub bus_id: [u8; 32],
}

#[repr(C)]
pub struct Uuid {
    pub version: u32,
    pub kind: u32,
    pub value: [u8; 41],
}

#[repr(C)]
pub struct ProcessInfo {
    pub pid: u32,
    pub used: u64,
}

#[repr(C)]
pub struct ProcessInfoV2 {
    pub pid: u32,
    pub used: u64,
    pub gpu_instance: u32,
    pub compute_instance: u32,
}

#[repr(C)]
pub struct ProcessDetail {
    pub info: ProcessInfoV2,
    pub protected: u64,
}

#[repr(C)]
pub struct ProcessDetailList {
    pub version: u32,
    pub mode: u32,
    pub count: u32,
    pub details: Out<ProcessDetail>,
}

#[repr(C)]
pub struct DeviceAttributes {
    pub sm_count: u32,
    /// Copy engines, then video decoders, encoders, JPEG decoders and optical flow units.
    pub engines: [u32; 5],
    pub gpu_slices: u32,
    pub compute_slices: u32,
    pub memory_mib: u64,
}
