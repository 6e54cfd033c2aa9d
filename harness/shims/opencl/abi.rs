//! OpenCL's types and result codes, and its conventions for returning values.

use std::ffi::c_void;
use std::{ptr, slice};

/// Any object: a platform, device, context, queue, memory object, program, kernel or event.
pub type Id = usize;
pub type ClStatus = Result<(), i32>;
pub type Data = *mut c_void;
pub type Sizes = *const usize;

pub type FreeCallback = unsafe extern "C" fn(Id, u32, *const Id, Data);

pub const BUILD_FAILURE: i32 = -11;
pub const COMPILE_FAILURE: i32 = -15;
pub const DEVICE_NOT_FOUND: i32 = -1;
pub const ALLOCATION_FAILURE: i32 = -4;
pub const OUT_OF_RESOURCES: i32 = -5;
pub const OUT_OF_HOST_MEMORY: i32 = -6;
pub const MISALIGNED_SUB_BUFFER: i32 = -13;
pub const INVALID_VALUE: i32 = -30;
pub const INVALID_DEVICE_TYPE: i32 = -31;
pub const INVALID_DEVICE: i32 = -33;
pub const INVALID_HOST_PTR: i32 = -37;
pub const INVALID_MEM_OBJECT: i32 = -38;
pub const INVALID_IMAGE_SIZE: i32 = -40;
pub const INVALID_KERNEL_ARGS: i32 = -52;
pub const INVALID_OPERATION: i32 = -59;
pub const INVALID_BUFFER_SIZE: i32 = -61;
pub const INVALID_IMAGE_DESCRIPTOR: i32 = -65;
pub const PLATFORM_NOT_FOUND: i32 = -1001;

pub const TYPE_DEFAULT: u64 = 1;
pub const TYPE_GPU: u64 = 4;
pub const TYPE_ALL: u64 = 0xffff_ffff;

pub const USE_HOST_PTR: u64 = 1 << 3;
pub const ALLOC_HOST_PTR: u64 = 1 << 4;
pub const COPY_HOST_PTR: u64 = 1 << 5;

/// `cl_image_desc`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ImageDescription {
    pub kind: u32,
    pub width: usize,
    pub height: usize,
    pub depth: usize,
    pub layers: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
    pub mip_levels: u32,
    pub samples: u32,
    pub parent: Id,
}

/// The last three arguments of a `clGet…Info`.
#[derive(Clone, Copy)]
pub struct InfoReply {
    pub room: usize,
    pub value: Data,
    pub size: *mut usize,
}

/// The last three arguments of a `clEnqueue…`.
#[derive(Clone, Copy)]
pub struct Events {
    pub count: u32,
    pub wait_for: *const Id,
    pub made: *mut Id,
}

pub fn status(code: i32) -> ClStatus {
    if code == 0 { Ok(()) } else { Err(code) }
}

pub fn code<T>(result: Result<T, i32>) -> i32 {
    result.err().unwrap_or(0)
}

/// Stores through a pointer that the program may have left null.
pub unsafe fn store<T>(to: *mut T, value: T) {
    if !to.is_null() {
        to.write_unaligned(value);
    }
}

/// The items of a list that the program passed; none for a null pointer.
pub unsafe fn items<'a, T>(list: *const T, count: u32) -> &'a [T] {
    if list.is_null() { &[] } else { slice::from_raw_parts(list, count as usize) }
}

impl InfoReply {
    pub unsafe fn values<T: Copy>(self, values: &[T]) -> ClStatus {
        let size = size_of_val(values);
        if !self.value.is_null() {
            if self.room < size {
                return Err(INVALID_VALUE);
            }
            ptr::copy_nonoverlapping(values.as_ptr().cast::<u8>(), self.value.cast(), size);
        }
        store(self.size, size);
        Ok(())
    }

    pub unsafe fn value<T: Copy>(self, value: T) -> ClStatus {
        self.values(&[value])
    }

    pub unsafe fn text(self, text: &str) -> ClStatus {
        self.values(&[text.as_bytes(), b"\0"].concat())
    }
}

/// Answers a `clGet…IDs`.
pub unsafe fn reply_list(
    found: &[Id],
    room: u32,
    list: *mut Id,
    count: *mut u32,
    none: i32,
) -> ClStatus {
    if list.is_null() && count.is_null() || !list.is_null() && room == 0 {
        return Err(INVALID_VALUE);
    }
    store(count, found.len() as u32);
    if !list.is_null() {
        ptr::copy_nonoverlapping(found.as_ptr(), list, found.len().min(room as usize));
    }
    if found.is_empty() { Err(none) } else { Ok(()) }
}

/// Asks the driver for a value of fixed size.
pub fn ask<T: Default>(query: impl FnOnce(InfoReply) -> ClStatus) -> Result<T, i32> {
    let mut value = T::default();
    query(InfoReply { room: size_of::<T>(), value: (&raw mut value).cast(), size: ptr::null_mut() })
        .map(|()| value)
}

/// Asks the driver for a text; empty if it has none.
pub fn ask_text(query: impl Fn(InfoReply) -> ClStatus) -> String {
    let mut room = 0;
    let _ = query(InfoReply { room: 0, value: ptr::null_mut(), size: &mut room });
    let mut bytes = vec![0u8; room];
    let _ = query(InfoReply { room, value: bytes.as_mut_ptr().cast(), size: ptr::null_mut() });
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned()
}
