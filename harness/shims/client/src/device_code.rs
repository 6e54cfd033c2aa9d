//! Asks the `tightfit` process what a module's image holds, because reading one needs libraries.

use std::borrow::Cow;
use std::ffi::{CStr, c_void};
use std::slice;

use tightfit_model::ComputeCapability;
use tightfit_model::module_code::ModuleCode;
use tightfit_model::wire::Wire;
use tightfit_protocol::device_code::{
    ELF_MAGIC, FATBIN_MAGIC, LINKED_MAGIC, MAX_IMAGE, PTX_MAGIC, Ptx, ask,
};

use crate::{run, sys};

/// `FATBINC_MAGIC` in the toolkit's `fatbinary_section.h`.
const WRAPPER_MAGIC: [u8; 4] = 0x4662_43b1_u32.to_le_bytes();

/// Reads what a program passed to `cuModuleLoadData` or its like; `None` when it cannot be read.
///
/// This waits for another process and copies the whole image. So hold no session during the call,
/// and do not describe a lazily loaded module before it is used.
///
/// # Safety
/// As for the driver: `image` is null, PTX that ends in a NUL, or a whole cubin, fatbin or fatbin
/// wrapper.
pub unsafe fn describe(image: *const c_void) -> Option<ModuleCode> {
    // SAFETY: the caller's promise.
    describe_bytes(&unsafe { bytes(image) }?)
}

/// As [`describe`], for an image whose length is known, such as a file's contents.
pub fn describe_bytes(image: &[u8]) -> Option<ModuleCode> {
    let _errno = sys::KeepErrno::default();
    ask(&run()?.folder, image)
}

/// The PTX in an image that suits a device best, if there is any.
pub fn ptx(image: &[u8], device: ComputeCapability) -> Option<Ptx> {
    let _errno = sys::KeepErrno::default();
    ask(&run()?.folder, &[&PTX_MAGIC, &device.to_bytes()[..], image].concat())
}

/// The bytes that the harness needs to read an image. Relocatable code keeps its PTX in the fatbins
/// that it was linked from, so those are included. A wrapper of version 2 lists them.
///
/// # Safety
/// As for [`extent`].
pub unsafe fn bytes<'a>(image: *const c_void) -> Option<Cow<'a, [u8]>> {
    // SAFETY: the caller's promise. A wrapper's last field is then a list that ends in a null.
    unsafe {
        let (own, wrapper) = (extent(image)?, RawImage::at(image)?);
        let is_linked = wrapper.starts_with(WRAPPER_MAGIC) && wrapper.read::<u32>(4) == 2;
        let Some(list) = is_linked.then(|| RawImage::at(wrapper.read(16))).flatten() else {
            return Some(own.into());
        };
        let mut all = [&LINKED_MAGIC, own].concat();
        let objects = (0..).map(|index| list.read::<*const c_void>(index * 8));
        for object in objects.take_while(|object| !object.is_null()) {
            all.extend(extent(object)?);
        }
        Some(all.into())
    }
}

/// The bytes of an image, whose length the driver's calls do not state. For a wrapper, these are
/// the bytes of its fatbin.
///
/// # Safety
/// As for [`describe`], and the image outlives the result.
pub unsafe fn extent<'a>(image: *const c_void) -> Option<&'a [u8]> {
    let mut image = RawImage::at(image)?;
    // SAFETY: each read lies within the kind of image that the magic number announces. The sizes
    // in a damaged one are checked against what is mapped.
    unsafe {
        if image.starts_with(WRAPPER_MAGIC) {
            image = RawImage::at(image.read::<*const c_void>(8))?;
        }
        let length = if image.starts_with(FATBIN_MAGIC) {
            image.read::<u64>(8).checked_add(image.read::<u16>(6).into())?
        } else if image.starts_with(ELF_MAGIC) {
            image.elf_length()?
        } else {
            CStr::from_ptr(image.0.cast()).count_bytes() as u64
        };
        image.holds(length).then(|| slice::from_raw_parts(image.0, length as usize))
    }
}

/// The start of an image of unknown length. Its methods need the bytes that they read to exist.
struct RawImage(*const u8);

impl RawImage {
    fn at(start: *const c_void) -> Option<Self> {
        Some(Self(start.cast())).filter(|image| image.holds(1))
    }

    fn holds(&self, length: u64) -> bool {
        length <= MAX_IMAGE && sys::is_mapped(self.0 as usize, length as usize)
    }

    unsafe fn read<T>(&self, offset: u64) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(offset as usize).cast::<T>().read_unaligned() }
    }

    unsafe fn starts_with(&self, magic: [u8; 4]) -> bool {
        // SAFETY: no magic number has a NUL, so this stops at the end of the shortest text.
        (0..).zip(magic).all(|(offset, byte)| unsafe { self.read::<u8>(offset) } == byte)
    }

    /// A 64-bit ELF file ends with one of its two tables, or with a section.
    unsafe fn elf_length(&self) -> Option<u64> {
        const SECTION_HEADER: u64 = 64;
        const SHT_PROGBITS: u32 = 1;
        const SHT_STRTAB: u32 = 3;
        const SHT_CUDA_INFO: u32 = 0x7000_0000;
        // SAFETY: the offsets are those of `Elf64_Ehdr` and `Elf64_Shdr`.
        unsafe {
            let (segments, sections) = (self.read::<u64>(32), self.read::<u64>(40));
            if self.read::<u8>(4) != 2 || segments.max(sections) > MAX_IMAGE {
                return None;
            }
            let count = match self.read::<u16>(60) {
                // Past 65,279 sections, the first one's size holds their number.
                0 if sections > 0 && self.holds(sections + SECTION_HEADER) => {
                    self.read::<u32>(sections + 32).into()
                }
                count => u64::from(count),
            };
            let segments_size = u64::from(self.read::<u16>(54)) * u64::from(self.read::<u16>(56));
            let mut length = (sections + count * SECTION_HEADER).max(segments + segments_size);
            if !self.holds(length) {
                return None;
            }
            for header in (0..count).map(|index| sections + index * SECTION_HEADER) {
                // Some of the other types of section have a size but no bytes in the file.
                if let SHT_PROGBITS..=SHT_STRTAB | SHT_CUDA_INFO = self.read::<u32>(header + 4) {
                    let end = self.read::<u64>(header + 24).checked_add(self.read(header + 32))?;
                    length = length.max(end);
                }
            }
            Some(length)
        }
    }
}
