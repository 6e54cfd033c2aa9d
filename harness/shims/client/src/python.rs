//! The Python call stack of a request.
//!
//! A framework calls the driver without the interpreter's lock, and waiting for that lock could
//! deadlock. So the frames are read where each version of CPython keeps them, and never changed.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::{fs, mem, ptr, slice};

use tightfit_model::StackFrame;

use crate::sys;

/// Stands where a frame's library would.
const MODULE: &str = "<python>";
const DEEPEST: usize = 200;

/// Offsets, by the structures in `Include/cpython` and `Include/internal`.
struct Layout {
    /// From a thread's state to its innermost frame.
    innermost: &'static [usize],
    caller: usize,
    code: usize,
    /// In the code object. The function's name follows it.
    file: usize,
    /// The size of an ASCII string's header. Any other's is 16 or 24 more.
    text: usize,
}

fn layout(minor: u32) -> Option<Layout> {
    let (innermost, caller, code, file, text): (&[usize], _, _, _, _) = match minor {
        8..=10 => (&[24], 24, 32, 104, 48),
        11 => (&[56, 8], 48, 32, 112, 48),
        12 => (&[56, 0], 8, 0, 112, 40),
        13 | 14 => (&[72], 8, 0, 112, 40),
        _ => return None,
    };
    Some(Layout { innermost, caller, code, file, text })
}

struct Python {
    minor: u32,
    layout: Layout,
    code_type: usize,
    own_thread: extern "C" fn() -> usize,
    main_interpreter: extern "C" fn() -> usize,
    first_thread: extern "C" fn(usize) -> usize,
    next_thread: extern "C" fn(usize) -> usize,
    /// Takes a frame; in 3.11, a code object and an offset in it.
    line: extern "C" fn(usize, c_int) -> c_int,
}

static PYTHON: OnceLock<Option<Python>> = OnceLock::new();

/// Looks while the loader's lock is held anyway.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        PYTHON.get_or_init(find);
    }
    on_load
};

/// # Safety
/// `T` is the export's type.
unsafe fn export<T>(name: &CStr) -> Option<T> {
    // SAFETY: the caller's promise. A null library means the whole program.
    unsafe {
        let address: *mut c_void = sys::dlsym(ptr::null_mut(), name.as_ptr());
        // The program must not find our error as its own.
        sys::dlsym(ptr::null_mut(), c"malloc".as_ptr());
        (!address.is_null()).then(|| mem::transmute_copy(&address))
    }
}

fn find() -> Option<Python> {
    // SAFETY: each type is the one that Python's headers declare.
    unsafe {
        let version = export::<extern "C" fn() -> *const c_char>(c"Py_GetVersion")?();
        let version = String::from_utf8_lossy(sys::bytes_at(version));
        let is_usual = !version.contains("free-threading") && !version.contains("PyPy");
        let minor = version.strip_prefix("3.").filter(|_| is_usual)?.split('.').next()?.parse().ok()?;
        Some(Python {
            minor,
            layout: layout(minor)?,
            code_type: export(c"PyCode_Type")?,
            own_thread: export(c"PyGILState_GetThisThreadState")?,
            main_interpreter: export(c"PyInterpreterState_Main")?,
            first_thread: export(c"PyInterpreterState_ThreadHead")?,
            next_thread: export(c"PyThreadState_Next")?,
            line: export(match minor {
                ..=10 => c"PyFrame_GetLineNumber",
                11 => c"PyCode_Addr2Line",
                _ => c"PyUnstable_InterpreterFrame_GetLine",
            })?,
        })
    }
}

/// Whether the process is Python's, in any version.
pub fn is_running() -> bool {
    // SAFETY: only the address is taken.
    matches!(PYTHON.get(), Some(Some(_))) || unsafe { export::<usize>(c"Py_GetVersion") }.is_some()
}

/// # Safety
/// `address` is null, or in an object that has a word at this offset.
unsafe fn word(address: usize, offset: usize) -> Option<usize> {
    // SAFETY: the caller's promise. From 3.14, a reference has flags in its lowest bits.
    (address != 0).then(|| unsafe { *((address + offset) as *const usize) } & !3).filter(|&it| it != 0)
}

impl Python {
    /// # Safety
    /// The thread is this one, or is asleep, so that its frames stay.
    unsafe fn frames(&self, thread: usize) -> Vec<(String, String, c_int)> {
        let Layout { innermost, caller, code, file, .. } = self.layout;
        // SAFETY: the caller's promise, and the layout is this version's.
        unsafe {
            let first = innermost.iter().try_fold(thread, |address, &offset| word(address, offset));
            let describe = |frame: usize| {
                let code = word(frame, code).filter(|&it| word(it, 8) == Some(self.code_type))?;
                let line = match self.minor {
                    11 => (self.line)(code, (*((frame + 56) as *const usize)).wrapping_sub(code + 184) as c_int),
                    _ => (self.line)(frame, 0),
                };
                Some((self.text(word(code, file + 8)?), self.text(word(code, file)?), line))
            };
            std::iter::successors(first, |&frame| word(frame, caller)).take(DEEPEST).filter_map(describe).collect()
        }
    }

    /// # Safety
    /// `string` is a `str` object.
    unsafe fn text(&self, string: usize) -> String {
        // SAFETY: the caller's promise. A compact string's characters follow its header.
        unsafe {
            let (length, state) = (*((string + 16) as *const usize), *((string + 32) as *const u8));
            let (width, is_compact, is_ascii) = (usize::from(state >> 2 & 7), state & 32 != 0, state & 64 != 0);
            let header = self.layout.text + if is_ascii { 0 } else { (self.layout.text / 2) & !7 };
            let bytes = slice::from_raw_parts((string + header) as *const u8, if is_compact { length * width } else { 0 });
            let letter = |unit: &[u8]| char::from_u32(unit.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte)));
            bytes.chunks(width.max(1)).filter_map(letter).collect()
        }
    }

    /// The main thread's state, while that thread waits, as it does during a backward pass.
    fn waiting_main_thread(&self) -> Option<usize> {
        let status = fs::read_to_string("/proc/self/stat").ok()?;
        status.rsplit_once(") ").filter(|(_, fields)| fields.starts_with('S'))?;
        let first = Some((self.main_interpreter)()).filter(|&it| it != 0).map(|it| (self.first_thread)(it));
        std::iter::successors(first.filter(|&it| it != 0), |&thread| Some((self.next_thread)(thread)).filter(|&it| it != 0)).last()
    }
}

/// Whether a file came with Python or with a package, and so is not the user's own.
pub(crate) fn is_installed(path: &str) -> bool {
    ["-packages/", "/lib/python", "/bin/python", "/libpython", "<frozen"].iter().any(|part| path.contains(part))
}

/// The user's own frames, innermost first. A program that is wholly installed gives all of them.
pub(crate) fn stack() -> Vec<StackFrame> {
    let Some(Some(python)) = PYTHON.get() else { return Vec::new() };
    // SAFETY: this thread is here, and the other has just been seen asleep.
    let mut frames = unsafe { python.frames((python.own_thread)()) };
    if frames.iter().all(|(_, file, _)| is_installed(file))
        && let Some(main) = python.waiting_main_thread()
    {
        // SAFETY: as above.
        frames.extend(unsafe { python.frames(main) });
    }
    if frames.iter().any(|(_, file, _)| !is_installed(file)) {
        frames.retain(|(_, file, _)| !is_installed(file));
    }
    let frame = |(function, file, line): (String, String, c_int)| StackFrame {
        module: MODULE.into(),
        offset: 0,
        symbol: Some(format!("{function} at {}:{line}", file.rsplit('/').next().unwrap_or_default())),
    };
    frames.into_iter().map(frame).collect()
}
