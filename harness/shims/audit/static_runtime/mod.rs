//! Redirects a CUDA runtime that was linked into a file, before any of the file's code has run.
//!
//! The start of each public function, found by its name, becomes a jump to a trampoline (see
//! `cuda/runtime/front/lib.rs`). None of NVIDIA's code is read. A copy that is not redirected asks
//! the dry driver for a private table, which makes the run inconclusive.

mod elf;
#[path = "../../cuda/runtime/first_call.rs"]
mod first_call;
#[path = "../../cuda/runtime/table.rs"]
#[allow(dead_code, reason = "the runtime uses the rest")]
mod table;
#[path = "../../cuda/runtime/trampoline.rs"]
mod trampoline;

use std::collections::HashMap;
use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::{ptr, slice};

use tightfit_client::sys::{self, MAP_FAILED, PROT_READ, PROT_WRITE};
use tightfit_protocol::libraries;

use self::first_call::first_call;
use self::table::{FunctionDeclaration, declarations};
use self::trampoline::Trampoline;
use crate::staged;

const PROT_EXEC: c_int = 4;
const MAP_FIXED_NOREPLACE: c_int = 0x10_0000;

/// The length of `jmp rel32`.
const JUMP: usize = 5;

/// The length of `movabs r11, trampoline; movq xmm0, r11; jmp [r11]`.
const THUNK: usize = 18;

fn runtime() -> Option<&'static CStr> {
    staged(|library, _| *library == libraries::CUDA_RUNTIME)
}

/// Redirects the runtime in an object that has just been mapped, if it has one.
pub fn take_over(path: &[u8], bias: usize) {
    if runtime().is_some() && staged(|_, ours| ours.to_bytes() == path).is_none() {
        let path =
            Path::new(OsStr::from_bytes(if path.is_empty() { b"/proc/self/exe" } else { path }));
        redirect(path, bias);
    }
}

/// Binds a trampoline of a redirected runtime.
extern "C" fn open(trampoline: &Trampoline) {
    if !runtime().is_some_and(|runtime| first_call::bind(trampoline, runtime)) {
        first_call::give_up("tightfit's CUDA runtime could not be loaded: has the run ended?\n");
    }
}

/// `bias` is what the loader added to the addresses in the file.
fn redirect(path: &Path, bias: usize) -> Option<()> {
    let defined = runtime_functions(path)?;
    defined.get("__cudaRegisterFatBinary")?;
    let major = major_version(&defined)?;
    let sites = declarations().filter(|it| it.majors.contains(&major)).filter_map(|it| {
        let &(address, size) = defined.get(it.name)?;
        (size >= JUMP).then_some((it.name, bias.wrapping_add(address)))
    });
    let sites: Vec<(&str, usize)> = sites.collect();
    let addresses = || sites.iter().map(|site| site.1);
    let page = sys::getpagesize() as usize;
    let (start, end) = (addresses().min()? / page * page, addresses().max()? + JUMP);
    let thunks = map_near(start, end, sites.len() * THUNK)?;
    protect(start, end - start, PROT_READ | PROT_WRITE | PROT_EXEC)?;
    for (&(name, address), thunk) in sites.iter().zip((thunks..).step_by(THUNK)) {
        let trampoline = Box::into_raw(Box::new(Trampoline {
            target: AtomicUsize::new(first_call as *const () as usize),
            name: CString::new(name).ok()?.into_raw(),
            copy: start,
            major,
            binding: AtomicUsize::new(0),
        }));
        let to_trampoline = [
            b"\x49\xbb",
            &(trampoline as usize).to_le_bytes()[..],
            b"\x66\x49\x0f\x6e\xc3\x41\xff\x23",
        ];
        let distance = thunk.wrapping_sub(address + JUMP) as i32;
        for (place, code) in [
            (thunk, to_trampoline.concat()),
            (address, [b"\xe9", &distance.to_le_bytes()[..]].concat()),
        ] {
            // SAFETY: both places are writable and long enough, and no thread has run them yet.
            unsafe { ptr::copy_nonoverlapping(code.as_ptr(), place as *mut u8, code.len()) };
        }
    }
    protect(thunks, sites.len() * THUNK, PROT_READ | PROT_EXEC)?;
    protect(start, end - start, PROT_READ | PROT_EXEC)
}

/// The address and size of each function that could be the runtime's.
fn runtime_functions(path: &Path) -> Option<HashMap<String, (usize, usize)>> {
    let file = File::open(path).ok()?;
    let length = file.metadata().ok()?.len() as usize;
    // SAFETY: the mapping is private, has the file's length, and is not used after `munmap`.
    unsafe {
        let bytes =
            sys::mmap(ptr::null_mut(), length, PROT_READ, sys::MAP_PRIVATE, file.as_raw_fd(), 0);
        if bytes == MAP_FAILED {
            return None;
        }
        let found =
            elf::functions(slice::from_raw_parts(bytes.cast(), length), &[b"cuda", b"__cuda"]);
        let owned = |it: elf::FunctionSymbol| {
            (String::from_utf8_lossy(it.name).into_owned(), (it.address, it.size))
        };
        let found = found.map(|found| found.into_iter().map(owned).collect());
        sys::munmap(bytes, length);
        found
    }
}

/// The one major version of CUDA whose headers declare the most of these functions, if no other
/// ties.
fn major_version(defined: &HashMap<String, (usize, usize)>) -> Option<usize> {
    let mut votes = HashMap::new();
    for FunctionDeclaration { majors, .. } in
        declarations().filter(|it| defined.contains_key(it.name))
    {
        for major in majors {
            *votes.entry(major).or_insert(0) += 1;
        }
    }
    let most = *votes.values().max()?;
    votes.retain(|_, count| *count == most);
    votes.keys().next().copied().filter(|_| votes.len() == 1)
}

/// Maps new memory that a 32-bit jump can reach from anywhere between `start` and `end`.
fn map_near(start: usize, end: usize, length: usize) -> Option<usize> {
    const STEP: usize = 1 << 20;
    let steps =
        (1..(i32::MAX as usize).checked_sub(end - start + length)? / STEP).map(|n| n * STEP);
    let below = steps.clone().filter_map(|step| start.checked_sub(step)).filter(|&at| at >= STEP);
    // Above the code, the farthest address is tried first, to leave the program's heap room to
    // grow.
    for at in below.chain(steps.rev().map(|step| start + step)) {
        let flags = sys::MAP_PRIVATE | sys::MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
        // SAFETY: with this flag, no mapping is replaced.
        let mapped = unsafe { sys::mmap(at as _, length, PROT_READ | PROT_WRITE, flags, -1, 0) };
        if mapped as usize == at {
            return Some(at);
        }
    }
    None
}

fn protect(start: usize, length: usize, protection: c_int) -> Option<()> {
    // SAFETY: the range is code, and stays readable.
    (unsafe { sys::mprotect(start as *mut c_void, length, protection) } == 0).then_some(())
}
