//! Keeps a program's children in the run, and learns how they ended.
//!
//! The C library's functions that start or wait for a program are replaced with ours as it loads.
//! Ours can run between `vfork` and `exec`, so they take no lock, allocate nothing and cannot
//! panic.

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, ptr};

use tightfit_client::fork::Once;
use tightfit_client::{Run, guard, own_path, run, sys};
use tightfit_protocol::files;

/// The variables that lead a program to the shims and to the run's cards. A parent that clears its
/// child's environment would drop them.
const RUN_VARIABLES: [&str; 7] = [
    "LD_AUDIT",
    "GLIBC_TUNABLES",
    "OCL_ICD_VENDORS",
    "POCL_DEVICES",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    files::SERVICE_VARIABLE,
];

/// A longer environment than this cannot have been cleared, so it is passed on unchanged.
const MOST_VARIABLES: usize = 500;

type Strings = *const *const c_char;

struct RunEnvironment {
    /// Each as `NAME=value`.
    variables: Vec<CString>,
    reaped: CString,
}

static RUN_ENVIRONMENT: OnceLock<RunEnvironment> = OnceLock::new();

/// The run is opened before a program changes its user, because the new user may not be able to.
static RUN: Once<Option<&Run>> = Once::new();

/// Addresses in the program's C library. This library has its own copy, in another namespace.
static ENVIRON: AtomicUsize = AtomicUsize::new(0);
static EXECVE: AtomicUsize = AtomicUsize::new(0);
static EXECVPE: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    fn access(path: *const c_char, mode: c_int) -> c_int;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn write(file: c_int, bytes: *const u8, length: usize) -> isize;
    fn close(file: c_int) -> c_int;
    fn dlmopen(namespace: c_long, file: *const c_char, flags: c_int) -> *mut c_void;
}

pub fn start() {
    let variable = |name: &&str| {
        CString::new([name.as_bytes(), b"=", &env::var_os(name)?.into_vec()].concat()).ok()
    };
    let reaped = own_path().and_then(|own| Some(own.parent()?.with_file_name(files::REAPED)));
    let reaped = CString::new(reaped.unwrap_or_default().into_os_string().into_vec());
    RUN_ENVIRONMENT.get_or_init(|| RunEnvironment {
        variables: RUN_VARIABLES.iter().filter_map(variable).collect(),
        reaped: reaped.unwrap_or_default(),
    });
}

/// Call it once the program has been loaded.
pub fn find_environment() {
    for (place, name) in [(&ENVIRON, c"environ"), (&EXECVE, c"execve"), (&EXECVPE, c"execvpe")] {
        // SAFETY: a null name means the program itself, which is loaded.
        let address = unsafe { sys::dlsym(dlmopen(0, ptr::null(), sys::RTLD_NOW), name.as_ptr()) };
        place.store(address as usize, Relaxed);
    }
}

/// Calls `start` with the given environment, plus any of our variables that it lacks.
unsafe fn with_ours(given: Strings, start: impl FnOnce(Strings) -> c_int) -> c_int {
    let Some(RunEnvironment { variables, reaped }) = RUN_ENVIRONMENT.get() else {
        return start(given);
    };
    // SAFETY: the path ends in a NUL. An environment is null, or strings and then a null.
    let theirs = unsafe {
        if let Some(Some(run)) = RUN.get()
            && access(reaped.as_ptr(), 0) != 0
        {
            run.mark_escape();
        }
        let each = (0..).map(move |at| if given.is_null() { ptr::null() } else { *given.add(at) });
        each.take_while(|it| !it.is_null()).map(|it| CStr::from_ptr(it))
    };
    let name = |variable: &'_ CStr| variable.to_bytes().iter().position(|&byte| byte == b'=');
    let is_missing = |ours: &&CString| {
        let prefix = &ours.to_bytes()[..=name(ours).unwrap_or(0)];
        !theirs.clone().any(|theirs| theirs.to_bytes().starts_with(prefix))
    };
    // If `LD_AUDIT` is still there, the program removed any other variable on purpose.
    if !variables.first().is_some_and(|audit| is_missing(&audit))
        || theirs.clone().count() > MOST_VARIABLES
    {
        return start(given);
    }
    let mut all = [ptr::null(); MOST_VARIABLES + RUN_VARIABLES.len() + 1];
    let missing = variables.iter().filter(is_missing).map(|ours| ours.as_ptr());
    for (place, variable) in all.iter_mut().zip(missing.chain(theirs.clone().map(CStr::as_ptr))) {
        *place = variable;
    }
    start(all.as_ptr())
}

/// The program's own environment.
unsafe fn environment() -> Strings {
    // SAFETY: it is the address of the program's variable.
    unsafe { (ENVIRON.load(Relaxed) as *const Strings).as_ref() }.copied().unwrap_or(ptr::null())
}

/// Does the work of `execv` or `execvp` through our `execve` or `execvpe`, which mend the
/// environment. `None` until their addresses are known.
unsafe fn execute(equivalent: &AtomicUsize, file: usize, words: usize) -> Option<c_int> {
    type Equivalent = Option<extern "C" fn(usize, usize, Strings) -> c_int>;
    // SAFETY: the address is null or that of a function with this signature.
    unsafe {
        let equivalent = std::mem::transmute::<usize, Equivalent>(equivalent.load(Relaxed))?;
        Some(equivalent(file, words, environment()))
    }
}

/// Calls one of the `wait` functions, and records the child's status if the child has ended.
unsafe fn recording(status: *mut c_int, wait: impl FnOnce(*mut c_int) -> c_int) -> c_int {
    const APPEND: c_int = 0x1 | 0x400 | 0x8_0000;
    const STOPPED: c_int = 0x7f;
    let mut own = 0;
    let status = if status.is_null() { &raw mut own } else { status };
    let pid = wait(status);
    // SAFETY: the call has filled `status`, and the path ends in a NUL.
    unsafe {
        if let Some(inherited) =
            RUN_ENVIRONMENT.get().filter(|_| pid > 0 && *status & STOPPED != STOPPED)
        {
            let (file, record) = (open(inherited.reaped.as_ptr(), APPEND), [pid, *status]);
            write(file, record.as_ptr().cast(), size_of_val(&record));
            close(file);
        }
    }
    pid
}

/// Takes the C library's address for a function, and gives ours.
type Swap = fn(usize) -> usize;

macro_rules! swapped {
    ($($($name:literal)|+ => $function:tt;)*) => {
        pub const SWAPPED: &[(&CStr, Swap)] = &[$($(($name, swapped!(@one $function)),)+)*];
    };
    (@one (|$real:ident, $($argument:ident: $type:ty),*| $body:expr)) => {
        |address| {
            static REAL: AtomicUsize = AtomicUsize::new(0);
            extern "C-unwind" fn ours($($argument: $type),*) -> c_int {
                // SAFETY: the C library's function has this signature, and the arguments are its
                // own.
                unsafe {
                    type Real = extern "C-unwind" fn($($type),*) -> c_int;
                    let $real = std::mem::transmute::<usize, Real>(REAL.load(Relaxed));
                    $body
                }
            }
            REAL.store(address, Relaxed);
            ours as *const () as usize
        }
    };
}

swapped! {
    c"execve" | c"execvpe" => (|real, file: usize, words: usize, given: Strings|
        with_ours(given, |mended| real(file, words, mended)));
    c"posix_spawn" | c"posix_spawnp" => (|real, pid: usize, file: usize, a: usize, b: usize, words: usize, given: Strings|
        with_ours(given, |mended| real(pid, file, a, b, words, mended)));
    c"execv" => (|real, file: usize, words: usize|
        execute(&EXECVE, file, words).unwrap_or_else(|| real(file, words)));
    c"execvp" => (|real, file: usize, words: usize|
        execute(&EXECVPE, file, words).unwrap_or_else(|| real(file, words)));
    c"wait" => (|real, status: *mut c_int| recording(status, |status| real(status)));
    c"wait3" => (|real, status: *mut c_int, flags: c_int, usage: usize|
        recording(status, |status| real(status, flags, usage)));
    c"waitpid" => (|real, pid: c_int, status: *mut c_int, flags: c_int|
        recording(status, |status| real(pid, status, flags)));
    c"wait4" => (|real, pid: c_int, status: *mut c_int, flags: c_int, usage: usize|
        recording(status, |status| real(pid, status, flags, usage)));
    // Each takes up to three ids, in registers.
    c"setuid" | c"seteuid" | c"setfsuid" | c"setreuid" | c"setresuid" => (|real, a: u32, b: u32, c: u32| {
        guard((), || _ = RUN.get_or_init(run));
        real(a, b, c)
    });
}
