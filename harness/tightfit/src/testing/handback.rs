//! A test binary made with `Scenarios` starts runs of its own, and must not be inside one.
//!
//! The runner cannot tell such a binary from outside. So it offers a file that holds the binary's
//! path; the binary empties the file and exits, and the runner starts it again as it is.

use std::env;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

use crate::host::memory_file;
use crate::run::Program;

const VARIABLE: &str = "TIGHTFIT_HANDBACK";
const PATH_MAX: u64 = 4096;

pub struct Offer(File);

impl Offer {
    pub fn make(program: &mut Program) -> Result<Self> {
        let typed = Path::new(&program.command[0]);
        let path = typed.canonicalize().unwrap_or_else(|_| typed.to_owned());
        let file =
            memory_file::memory_file("handback", &[path.as_os_str().as_bytes(), b"\n"].concat())?;
        program.env.insert(VARIABLE.into(), memory_file::hand_down(&file)?.display().to_string());
        Ok(Self(file))
    }

    pub fn was_taken(&self) -> bool {
        self.0.metadata().is_ok_and(|file| file.len() == 0)
    }
}

/// Whether the runner started this very program, which should now exit.
pub fn take() -> bool {
    let taken = || {
        let (file, own) = (env::var_os(VARIABLE)?, env::current_exe().ok()?);
        // In a later process the descriptor may be another's, such as a pipe.
        fs::metadata(&file).ok().filter(|found| found.is_file() && found.len() <= PATH_MAX)?;
        let is_own = fs::read(&file).ok()?.strip_suffix(b"\n")? == own.as_os_str().as_bytes();
        Some(is_own && fs::write(file, "").is_ok())
    };
    taken().unwrap_or(false)
}
