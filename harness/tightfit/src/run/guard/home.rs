//! The private home folder of a run that has no view.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::folders::CACHES;

/// Links the user's own files into it, since a program that misses its settings may ask for less.
///
/// Caches are left out: a program must be able to write to them, and not to the real ones. Where
/// nothing `refuses_writes`, any hidden folder but `.config` may be such a cache.
pub fn furnish(private: &Path, own: &Path, kept: &[PathBuf], refuses_writes: bool) -> Result<()> {
    for entry in fs::read_dir(own).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let may_be_a_cache =
            name.as_bytes().starts_with(b".") && name != ".config" && entry.path().is_dir();
        if !CACHES.iter().any(|cache| name == *cache) && (refuses_writes || !may_be_a_cache) {
            symlink(entry.path(), private.join(name))?;
        }
    }
    let mut kept: Vec<&PathBuf> = kept.iter().collect();
    kept.sort();
    for path in kept {
        let Ok(link) = path.strip_prefix(own).map(|rest| private.join(rest)) else { continue };
        if path.exists() && !link.exists() {
            fs::create_dir_all(link.parent().unwrap_or(private))?;
            symlink(path, link)?;
        }
    }
    Ok(())
}
