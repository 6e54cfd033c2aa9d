//! The Python call stack of a request.
//!
//! A framework calls the driver without the interpreter's lock, and waiting for that lock could
//! deadlock. So we read the callers (CPython's frame objects) directly, from where each version of
//! CPython keeps them, and never change them.
//!
//! This thread's callers stay valid for as long as its call lasts. Another thread's do not: it can
//! wake at any moment, return from its calls, and have their memory unmapped. So another thread's
//! memory is copied by a system call, no function of Python's is called on it, and every length in
//! it has a limit. The worst that a race can then give is a wrong line.

mod lines;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, iter, mem, ptr};

use tightfit_model::Caller;

use crate::fork::Once;
use crate::sys;

/// A Python caller has this in place of a library's name.
const MODULE: &str = "<python>";
const DEEPEST: usize = 200;
const MOST_THREADS: usize = 10_000;
const LONGEST_NAME: usize = 4096;
const LONGEST_TABLE: usize = 1 << 20;

/// Offsets, by the structures in `Include/cpython` and `Include/internal`.
struct PythonLayout {
    /// The offsets to follow from a thread's state to its innermost caller.
    innermost: &'static [usize],
    caller: usize,
    code: usize,
    /// The caller's current instruction: an offset, or from 3.11 an address.
    instruction: usize,
    /// This and the next two are in the code object. The function's name follows the file's.
    first_line: usize,
    file: usize,
    lines: usize,
    /// The size of an ASCII string's header. Other strings have a header that is 16 or 24 bytes
    /// longer.
    text: usize,
}

fn layout(minor: u32) -> Option<PythonLayout> {
    let (innermost, [caller, code, instruction, first_line, file, lines, text]): (&[usize], _) =
        match minor {
            8 | 9 => (&[24], [24, 32, 104, 40, 104, 120, 48]),
            10 => (&[24], [24, 32, 96, 40, 104, 120, 48]),
            11 => (&[56, 8], [48, 32, 56, 72, 112, 136, 48]),
            12 => (&[56, 0], [8, 0, 56, 68, 112, 136, 40]),
            13 | 14 => (&[72], [8, 0, 56, 68, 112, 136, 40]),
            _ => return None,
        };
    Some(PythonLayout { innermost, caller, code, instruction, first_line, file, lines, text })
}

struct Python {
    minor: u32,
    layout: PythonLayout,
    code_type: usize,
    own_thread: extern "C" fn() -> usize,
    main_interpreter: extern "C" fn() -> usize,
    first_thread: extern "C" fn(usize) -> usize,
}

static PYTHON: Once<Option<Python>> = Once::new();
static IS_RUNNING: AtomicBool = AtomicBool::new(false);

/// # Safety
/// `T` is the export's type.
unsafe fn export<T>(name: &CStr) -> Option<T> {
    // SAFETY: the caller's promise. A null library means the whole program.
    unsafe {
        let address: *mut c_void = sys::dlsym(ptr::null_mut(), name.as_ptr());
        // A look-up that succeeds clears `dlerror`, so the program does not see our failure.
        sys::dlsym(ptr::null_mut(), c"malloc".as_ptr());
        (!address.is_null()).then(|| mem::transmute_copy(&address))
    }
}

/// Looks for Python's exports. Call it as the shim loads, while the loader's lock is held anyway.
pub(crate) fn find() {
    // SAFETY: each type is the one that Python's headers declare.
    PYTHON.get_or_init(|| unsafe {
        let version = export::<extern "C" fn() -> *const c_char>(c"Py_GetVersion")?();
        IS_RUNNING.store(true, Relaxed);
        let version = String::from_utf8_lossy(sys::bytes_at(version));
        let is_usual = !version.contains("free-threading") && !version.contains("PyPy");
        let minor =
            version.strip_prefix("3.").filter(|_| is_usual)?.split('.').next()?.parse().ok()?;
        Some(Python {
            minor,
            layout: layout(minor)?,
            code_type: export(c"PyCode_Type")?,
            own_thread: export(c"PyGILState_GetThisThreadState")?,
            main_interpreter: export(c"PyInterpreterState_Main")?,
            first_thread: export(c"PyInterpreterState_ThreadHead")?,
        })
    });
}

/// Whether the process runs any version of Python.
pub fn is_running() -> bool {
    IS_RUNNING.load(Relaxed)
}

/// A way to read the objects of one thread.
#[derive(Clone, Copy)]
struct ThreadMemory {
    is_this_threads: bool,
}

impl ThreadMemory {
    /// Use this only for objects that this thread's own callers refer to.
    const OWN: Self = Self { is_this_threads: true };
    const ANOTHERS: Self = Self { is_this_threads: false };

    fn copy(self, object: usize, offset: usize, to: &mut [u8]) -> Option<()> {
        let from = object.checked_add(offset).filter(|_| object != 0)?;
        if !self.is_this_threads {
            return sys::try_to_read(from, to);
        }
        // SAFETY: this thread's callers keep their objects alive, and the layout is this version's.
        unsafe { ptr::copy_nonoverlapping(from as *const u8, to.as_mut_ptr(), to.len()) };
        Some(())
    }

    fn array<const N: usize>(self, object: usize, offset: usize) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.copy(object, offset, &mut bytes).map(|()| bytes)
    }

    fn bytes(self, object: usize, offset: usize, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.copy(object, offset, &mut bytes).map(|()| bytes)
    }

    fn int(self, object: usize, offset: usize) -> Option<c_int> {
        self.array(object, offset).map(c_int::from_ne_bytes)
    }

    fn word(self, object: usize, offset: usize) -> Option<usize> {
        self.array(object, offset).map(usize::from_ne_bytes)
    }

    /// From 3.14, a reference has flags in its lowest bits.
    fn reference(self, object: usize, offset: usize) -> Option<usize> {
        Some(self.word(object, offset)? & !3).filter(|&it| it != 0)
    }
}

impl Python {
    /// Each caller's function, file and line.
    fn callers(&self, thread: usize, memory: ThreadMemory) -> Vec<(String, String, c_int)> {
        let PythonLayout { innermost, caller, code, file, .. } = self.layout;
        let first = innermost.iter().try_fold(thread, |at, &offset| memory.reference(at, offset));
        let describe = |current: usize| {
            let code = memory.reference(current, code)?;
            memory.word(code, 8).filter(|&kind| kind == self.code_type)?;
            let text = |offset| self.text(memory.reference(code, offset)?, memory);
            Some((text(file + 8)?, text(file)?, self.line(current, code, memory)?))
        };
        let callers = iter::successors(first, |&current| memory.reference(current, caller));
        callers.take(DEEPEST).filter_map(describe).collect()
    }

    fn line(&self, current: usize, code: usize, memory: ThreadMemory) -> Option<c_int> {
        let PythonLayout { instruction, first_line, lines, .. } = self.layout;
        let table = memory.reference(code, lines)?;
        let table = memory.bytes(table, 32, memory.word(table, 16)?.min(LONGEST_TABLE))?;
        let offset = match self.minor {
            ..=9 => memory.int(current, instruction)?.max(0) as usize,
            10 => 2 * memory.int(current, instruction)?.max(0) as usize,
            // The instructions follow the fixed part of the object, whose size its type gives.
            _ => {
                let start = code.checked_add(memory.word(self.code_type, 32)?)?;
                memory.word(current, instruction)?.saturating_sub(start)
            }
        };
        Some(
            memory
                .int(code, first_line)?
                .wrapping_add(lines::after_first(self.minor, &table, offset)),
        )
    }

    /// A compact string's characters follow its header.
    fn text(&self, string: usize, memory: ThreadMemory) -> Option<String> {
        let (length, [state]) = (memory.word(string, 16)?, memory.array(string, 32)?);
        let (width, is_compact, is_ascii) =
            (usize::from(state >> 2 & 7), state & 32 != 0, state & 64 != 0);
        let header = self.layout.text + if is_ascii { 0 } else { (self.layout.text / 2) & !7 };
        let size = if is_compact { length.min(LONGEST_NAME) * width } else { 0 };
        let letter = |unit: &[u8]| {
            char::from_u32(unit.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte)))
        };
        Some(memory.bytes(string, header, size)?.chunks(width.max(1)).filter_map(letter).collect())
    }

    /// The main thread's state, if that thread is waiting, as it does during a backward pass.
    fn waiting_main_thread(&self) -> Option<usize> {
        let status = fs::read_to_string("/proc/self/stat").ok()?;
        status.rsplit_once(") ").filter(|(_, fields)| fields.starts_with('S'))?;
        let interpreter = Some((self.main_interpreter)()).filter(|&it| it != 0)?;
        let next = |&object: &usize| ThreadMemory::ANOTHERS.reference(object, 8);
        // From 3.11 the interpreter is static. Before, it is freed as the program ends.
        let first = match self.minor {
            ..=10 => next(&interpreter),
            _ => Some((self.first_thread)(interpreter)),
        };
        iter::successors(first, next).take(MOST_THREADS).last()
    }
}

/// Whether a file came with Python or with a package, and so is not the user's own.
pub(crate) fn is_installed(path: &str) -> bool {
    ["-packages/", "/lib/python", "/bin/python", "/libpython", "<frozen", "<shim>"]
        .iter()
        .any(|part| path.contains(part))
}

/// The callers in the user's own code, innermost first. If there are none, all the callers.
pub(crate) fn stack() -> Vec<Caller> {
    let Some(Some(python)) = PYTHON.get() else { return Vec::new() };
    let _errno = sys::KeepErrno::default();
    let mut callers = python.callers((python.own_thread)(), ThreadMemory::OWN);
    if callers.iter().all(|(_, file, _)| is_installed(file))
        && let Some(main) = python.waiting_main_thread()
    {
        callers.extend(python.callers(main, ThreadMemory::ANOTHERS));
    }
    if callers.iter().any(|(_, file, _)| !is_installed(file)) {
        callers.retain(|(_, file, _)| !is_installed(file));
    }
    let caller = |(function, file, line): (String, String, c_int)| Caller {
        module: MODULE.into(),
        offset: 0,
        symbol: Some(format!(
            "{function} at {}:{line}",
            file.rsplit('/').next().unwrap_or_default()
        )),
    };
    callers.into_iter().map(caller).collect()
}
