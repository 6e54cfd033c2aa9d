//! The few C library functions that the shims need. Values are those of Linux with glibc.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::Mutex;

#[cfg(not(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("tightfit's shims are written for Linux with glibc, on x86-64 or AArch64");

pub const PROT_READ: c_int = 1;
pub const PROT_WRITE: c_int = 2;
pub const MAP_SHARED: c_int = 1;
pub const MAP_PRIVATE: c_int = 2;
pub const MAP_ANONYMOUS: c_int = 0x20;
pub const MAP_NORESERVE: c_int = 0x4000;
pub const MAP_FAILED: *mut c_void = usize::MAX as *mut c_void;
const RTLD_LAZY: c_int = 1;
pub const RTLD_NOW: c_int = 2;
const RTLD_NOLOAD: c_int = 4;
pub(crate) const MADV_DONTFORK: c_int = 10;
const ESRCH: c_int = 3;
pub(crate) const EOWNERDEAD: c_int = 130;
pub const PT_LOAD: u32 = 1;

#[repr(C)]
#[derive(Default)]
pub(crate) struct DlInfo {
    pub file: *const c_char,
    base: usize,
    symbol: *const c_char,
    symbol_address: *const c_void,
}

/// The leading fields of `dl_phdr_info`.
#[repr(C)]
pub(crate) struct LoadedObject {
    pub bias: usize,
    pub name: *const c_char,
    pub headers: *const ProgramHeader,
    pub header_count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
pub struct ProgramHeader {
    pub kind: u32,
    pub flags: u32,
    offset: usize,
    pub address: usize,
    physical_address: usize,
    file_size: usize,
    pub memory_size: usize,
    alignment: usize,
}

unsafe extern "C" {
    pub fn mmap(
        at: *mut c_void,
        length: usize,
        protection: c_int,
        flags: c_int,
        file: c_int,
        offset: i64,
    ) -> *mut c_void;
    pub fn munmap(at: *mut c_void, length: usize) -> c_int;
    pub fn mprotect(at: *mut c_void, length: usize, protection: c_int) -> c_int;
    fn msync(at: *mut c_void, length: usize, flags: c_int) -> c_int;
    pub safe fn getpagesize() -> c_int;
    pub fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    pub fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
    pub(crate) fn dladdr(address: *const c_void, info: *mut DlInfo) -> c_int;
    #[link_name = "dl_iterate_phdr"]
    fn each_loaded_file(visit: VisitFile, data: *mut c_void) -> c_int;
    pub fn madvise(at: *mut c_void, length: usize, advice: c_int) -> c_int;
    pub(crate) safe fn posix_fallocate(file: c_int, offset: i64, length: i64) -> c_int;
    pub(crate) fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
    pub fn pthread_atfork(
        before: Option<extern "C" fn()>,
        parent: Option<extern "C" fn()>,
        child: Option<extern "C" fn()>,
    ) -> c_int;
    pub(crate) fn pthread_mutexattr_init(attributes: *mut u64) -> c_int;
    pub(crate) fn pthread_mutexattr_setpshared(attributes: *mut u64, shared: c_int) -> c_int;
    pub(crate) fn pthread_mutexattr_setrobust(attributes: *mut u64, robust: c_int) -> c_int;
    pub(crate) fn pthread_mutex_init(mutex: *mut c_void, attributes: *const u64) -> c_int;
    pub(crate) fn pthread_mutex_lock(mutex: *mut c_void) -> c_int;
    pub(crate) fn pthread_mutex_unlock(mutex: *mut c_void) -> c_int;
    pub(crate) fn pthread_mutex_consistent(mutex: *mut c_void) -> c_int;
    #[link_name = "_Unwind_Backtrace"]
    fn each_caller(visit: VisitCaller, data: *mut c_void) -> c_int;
    fn process_vm_readv(
        pid: c_int,
        to: *const [usize; 2],
        to_count: usize,
        from: *const [usize; 2],
        from_count: usize,
        flags: usize,
    ) -> isize;
    pub(crate) fn _Unwind_GetIP(context: *mut c_void) -> usize;
    pub(crate) fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    safe fn kill(pid: c_int, signal: c_int) -> c_int;
    safe fn __errno_location() -> *mut c_int;
}

type VisitFile = unsafe extern "C" fn(*const LoadedObject, usize, *mut c_void) -> c_int;
type VisitCaller = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;

/// Held while we walk the loader's list of files, so that no fork happens meanwhile. The list has a
/// lock that glibc does not reset in a forked child, whose next `dlopen` would then hang.
pub(crate) static LOADED_FILES: Mutex<()> = Mutex::new(());

/// # Safety
/// `visit` matches the data.
pub(crate) unsafe fn dl_iterate_phdr(visit: VisitFile, data: *mut c_void) -> c_int {
    let _inside = LOADED_FILES.lock();
    // SAFETY: the caller's promise.
    unsafe { each_loaded_file(visit, data) }
}

/// # Safety
/// `visit` matches the data.
#[expect(non_snake_case, reason = "it is the unwinder's name")]
pub(crate) unsafe fn _Unwind_Backtrace(visit: VisitCaller, data: *mut c_void) -> c_int {
    // Before glibc 2.35, the unwinder walks the same list.
    let _inside = LOADED_FILES.lock();
    // SAFETY: the caller's promise.
    unsafe { each_caller(visit, data) }
}

/// Copies memory that may be unmapped at any moment. The kernel reads it, so that cannot crash us.
pub(crate) fn try_to_read(from: usize, to: &mut [u8]) -> Option<()> {
    let (pid, length) = (std::process::id() as c_int, to.len());
    let (to, from) = ([to.as_mut_ptr() as usize, length], [from, length]);
    // SAFETY: each is one `iovec`, and the one that is written is our slice.
    (unsafe { process_vm_readv(pid, &to, 1, &from, 1, 0) } == length as isize).then_some(())
}

/// Maps zeroed memory, which costs the host nothing until the program writes to it.
pub fn untouched_memory(length: usize) -> Option<usize> {
    let _errno = KeepErrno::default();
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    // SAFETY: the kernel picks the address, so nothing is replaced.
    let start = unsafe { mmap(std::ptr::null_mut(), length, PROT_READ | PROT_WRITE, flags, -1, 0) };
    (start != MAP_FAILED).then_some(start as usize)
}

/// Whether all of a range is mapped.
pub fn is_mapped(start: usize, length: usize) -> bool {
    const MS_ASYNC: c_int = 1;
    let (before, _errno) = (start % getpagesize() as usize, KeepErrno::default());
    // SAFETY: with this flag the call only checks the range.
    unsafe { msync((start - before) as *mut c_void, length.saturating_add(before), MS_ASYNC) == 0 }
}

/// The address of an export of a library that is already loaded, or null.
pub fn loaded_export(library: &str, name: &CStr) -> *mut c_void {
    let (library, _errno) = (CString::new(library).unwrap_or_default(), KeepErrno::default());
    // SAFETY: both names end in a NUL, and nothing is loaded, so no code runs.
    unsafe {
        let library = dlopen(library.as_ptr(), RTLD_LAZY | RTLD_NOLOAD);
        let address = if library.is_null() { library } else { dlsym(library, name.as_ptr()) };
        // Clear `dlerror`, so that the program does not see our failed look-up.
        dlerror();
        address
    }
}

/// The name of the export that starts at this address. It waits for the loader's lock.
pub fn export_at(address: *const c_void) -> Option<CString> {
    let mut info = DlInfo::default();
    // SAFETY: `info` has the layout of `Dl_info`, and its name lasts while the library is loaded.
    unsafe {
        let found = dladdr(address.cast_mut(), &mut info) != 0 && info.symbol_address == address;
        CString::new(bytes_at(info.symbol)).ok().filter(|_| found)
    }
}

pub(crate) fn process_exists(pid: u32) -> bool {
    kill(pid as c_int, 0) == 0 || std::io::Error::last_os_error().raw_os_error() != Some(ESRCH)
}

/// Puts `errno` back when dropped. It holds a raw pointer, so it stays on its thread.
pub struct KeepErrno(*mut c_int, c_int);

impl Default for KeepErrno {
    #[inline]
    fn default() -> Self {
        let location = __errno_location();
        // SAFETY: the location is this thread's, for as long as the thread lives.
        Self(location, unsafe { *location })
    }
}

impl Drop for KeepErrno {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { *self.0 = self.1 };
    }
}

/// The bytes of a C string; none for a null pointer.
///
/// # Safety
/// `text` is null, or ends in a NUL and outlives the result.
pub unsafe fn bytes_at<'a>(text: *const c_char) -> &'a [u8] {
    if text.is_null() {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_bytes()
}
