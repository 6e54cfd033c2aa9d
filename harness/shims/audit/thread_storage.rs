//! Room for the thread-local storage of libraries such as a sanitizer's.
//!
//! With an audit library, glibc sizes that storage before it has seen the program's libraries, and
//! stops the program if one does not fit. No code of the program's has run by then, so we start it
//! again with more.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs};

const VARIABLE: &str = "GLIBC_TUNABLES";
const SPARE: &str = "glibc.rtld.optional_static_tls=";

/// Returns only if there is enough room already, or if the program cannot be started again.
pub fn make_room_for(size: usize) -> Option<()> {
    let tunables = env::var(VARIABLE).ok()?;
    let spare: usize = tunables.rsplit(':').find_map(|it| it.strip_prefix(SPARE))?.parse().ok()?;
    if size <= spare {
        return Some(());
    }
    let line = fs::read("/proc/self/cmdline").ok()?;
    let mut words = line.strip_suffix(b"\0")?.split(|&byte| byte == 0).map(OsStr::from_bytes);
    let mut again = Command::new(env::current_exe().ok()?);
    again.arg0(words.next()?).args(words);
    let _ = again.env(VARIABLE, format!("{tunables}:{SPARE}{}", spare + size)).exec();
    None
}
