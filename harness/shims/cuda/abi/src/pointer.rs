//! The pointers that a program passes, as types whose use is safe.

use std::ffi::{CStr, OsStr, c_char};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use crate::{Code, INVALID_VALUE, Status};

/// A pointer that the program passed to the driver, which is null or valid for the call.
#[repr(transparent)]
pub struct Ptr<'a, T>(*mut T, PhantomData<&'a T>);

impl<T> Clone for Ptr<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<'_, T> {}

impl<'a, T> From<&'a mut T> for Ptr<'a, T> {
    #[inline]
    fn from(place: &'a mut T) -> Self {
        Self(place, PhantomData)
    }
}

impl<'a, T> From<&'a mut [T]> for Ptr<'a, T> {
    fn from(places: &'a mut [T]) -> Self {
        Self(if places.is_empty() { ptr::null_mut() } else { places.as_mut_ptr() }, PhantomData)
    }
}

impl<'a, T: Copy> Ptr<'a, T> {
    pub const NULL: Self = Self(ptr::null_mut(), PhantomData);

    #[inline]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub fn get(self) -> Result<T, Code> {
        // SAFETY: a `Ptr` that is not null is valid for the call.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() }).ok_or(INVALID_VALUE)
    }

    #[inline]
    pub fn set(self, value: T) -> Status {
        crate::require(!self.is_null(), INVALID_VALUE)?;
        // SAFETY: a `Ptr` that is not null is valid for the call, and only results are set.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// Sets an optional result: a null pointer is not an error.
    #[inline]
    pub fn offer(self, value: T) {
        let _ = self.set(value);
    }

    /// # Safety
    /// The call's documentation says that this is a `U`.
    pub unsafe fn cast<U: 'a>(self) -> Ptr<'a, U> {
        Ptr(self.0.cast(), PhantomData)
    }

    /// The elements of an array; none if it is null.
    ///
    /// # Safety
    /// The call's documentation says that it has `count` elements.
    pub unsafe fn each(self, count: usize) -> impl Iterator<Item = Self> {
        let count = if self.is_null() { 0 } else { count };
        (0..count).map(move |index| Self(self.0.wrapping_add(index), PhantomData))
    }
}

/// A string that the program passed to the driver.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn get(self) -> Result<&'a CStr, Code> {
        // SAFETY: the driver's strings end in a NUL.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }).ok_or(INVALID_VALUE)
    }

    pub fn string(self) -> Result<String, Code> {
        Ok(self.get()?.to_string_lossy().into_owned())
    }

    fn path(self) -> Option<&'a Path> {
        Some(Path::new(OsStr::from_bytes(self.get().ok()?.to_bytes())))
    }

    pub fn names_a_file(self) -> bool {
        self.path().is_some_and(Path::exists)
    }

    /// The contents of the file that it names.
    pub fn read_file(self) -> Option<Vec<u8>> {
        std::fs::read(self.path()?).ok()
    }
}

impl Default for Text<'_> {
    fn default() -> Self {
        Self(ptr::null(), PhantomData)
    }
}

impl<'a> From<&'a CStr> for Text<'a> {
    fn from(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }
}

/// Room for a string that the program asked for.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct TextBuffer<'a>(Ptr<'a, u8>);

impl<'a> From<&'a mut [u8]> for TextBuffer<'a> {
    fn from(room: &'a mut [u8]) -> Self {
        Self(room.into())
    }
}

impl TextBuffer<'_> {
    /// Writes as much of `text` as fits before a NUL.
    ///
    /// # Safety
    /// `length` is the call's own argument.
    pub unsafe fn fill(self, length: i32, text: &str) -> Status {
        let room = usize::try_from(length.saturating_sub(1)).ok().filter(|_| !self.0.is_null());
        let room = room.ok_or(INVALID_VALUE)?;
        // SAFETY: the program gave `length` bytes.
        let places = unsafe { self.0.each(room + 1) };
        for (place, byte) in places.zip(text.bytes().take(room).chain([0])) {
            place.set(byte)?;
        }
        Ok(())
    }
}
