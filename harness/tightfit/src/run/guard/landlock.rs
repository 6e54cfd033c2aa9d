//! The guard of a machine that forbids namespaces: every write is refused but to a few paths.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, path_beneath_rules,
};
use tightfit_protocol::guard::{MADE_IN_SHM, SHM};

use crate::run::stage::{Stage, remove_folder};

/// The first that covers `truncate`. Later ones cover `ioctl` on devices, which drivers need.
const VERSION: ABI = ABI::V3;

/// Devices, and a process's settings. The supervisor looks after the files in `/dev/shm`.
const ALWAYS_WRITABLE: [&str; 3] = ["/dev", "/proc", SHM];

pub fn is_available() -> bool {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    required.handle_access(AccessFs::from_write(ABI::V1)).and_then(Ruleset::create).is_ok()
}

pub fn confine_this_thread(writable: &[PathBuf]) -> Result<()> {
    let writes = AccessFs::from_write(VERSION);
    let paths = writable.iter().map(PathBuf::as_path).chain(ALWAYS_WRITABLE.map(Path::new));
    let rules = Ruleset::default().handle_access(writes)?.create()?;
    let status = rules.add_rules(path_beneath_rules(paths, writes))?.restrict_self()?;
    ensure!(status.ruleset != RulesetStatus::NotEnforced, "Landlock did not take effect");
    Ok(())
}

/// A rule can name only what exists. A missing path is taken for a folder, unless it looks like a file.
pub fn ensure_exists(kept: &Path) -> Result<()> {
    if kept.exists() {
        return Ok(());
    }
    let is_a_file = kept
        .extension()
        .and_then(|it| it.to_str())
        .is_some_and(|ending| ending.starts_with(|first: char| first.is_ascii_alphabetic()));
    ensure!(
        !is_a_file,
        "this machine can keep the writes only to a file that exists, and {} does not; name its folder",
        kept.display()
    );
    fs::create_dir_all(kept).with_context(|| format!("cannot make the folder {}", kept.display()))
}

/// The files that our output is redirected to, which a program may open again as `/dev/stdout`.
pub fn redirected_streams() -> impl Iterator<Item = PathBuf> {
    let files = ["/proc/self/fd/1", "/proc/self/fd/2"].into_iter().flat_map(fs::canonicalize);
    files.filter(|file| file.is_file())
}

/// Removes what the run left in `/dev/shm`, so that the next starts as this one did.
pub fn clear_shm(stage: &Stage) {
    for marker in fs::read_dir(stage.path(MADE_IN_SHM)).into_iter().flatten().flatten() {
        let left = Path::new(SHM).join(marker.file_name());
        if fs::remove_file(&left).is_err() && !left.is_symlink() {
            remove_folder(&left);
        }
    }
}
