//! What a run changed in its view, read from the overlays' upper folders, and making that real.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::folders::beneath;
use super::view::Layer;
use crate::text::files::folder_of;

/// Marks a folder that was removed and made again, and so hides what the real one holds.
const OPAQUE: &str = "user.overlay.opaque";
/// The overlay's own record of the file that a copy was made from.
const ORIGIN: &str = "user.overlay.origin";

pub struct Change {
    /// The real one.
    pub path: PathBuf,
    /// A real file or folder is at the path now.
    pub replaces: bool,
    kind: Kind,
}

enum Kind {
    Removed,
    /// A file or a link, which is at this path in the upper folder.
    Written(PathBuf),
    NewFolder {
        mode: u32,
        is_empty: bool,
    },
}

/// What became of the real folder at the same path as an upper one.
#[derive(Clone, Copy, PartialEq)]
enum RealFolder {
    /// It shows through.
    Shown,
    /// It was removed, with all that it held.
    Hidden,
    /// There was none. There may be a link to one, and nothing may be removed through that.
    Absent,
}

/// In an order in which they can be applied.
pub fn list(layers: &[Layer]) -> Vec<Change> {
    let mut changes = Vec::new();
    for layer in layers {
        let mut own = Vec::new();
        list_folder(&layer.upper, &layer.shows, RealFolder::Shown, &mut own);
        // Such a folder seems new if another program has removed the real one meanwhile.
        let is_ours = |it: &Change| {
            matches!(it.kind, Kind::NewFolder { .. }) && layer.prepared.contains(&it.path)
        };
        changes.extend(own.into_iter().filter(|change| !is_ours(change)));
    }
    changes
}

fn list_folder(upper: &Path, real: &Path, below: RealFolder, changes: &mut Vec<Change>) {
    let mode = upper.metadata().map_or(0, |found| found.mode()) | 0o700;
    let _ = fs::set_permissions(upper, Permissions::from_mode(mode));
    let entries: Vec<_> = fs::read_dir(upper).into_iter().flatten().flatten().collect();
    let removal = |path| Change { path, replaces: true, kind: Kind::Removed };
    if below == RealFolder::Hidden {
        let names: HashSet<_> = entries.iter().map(fs::DirEntry::file_name).collect();
        let hidden = fs::read_dir(real).into_iter().flatten().flatten();
        changes.extend(
            hidden.filter(|it| !names.contains(&it.file_name())).map(|it| removal(it.path())),
        );
    }
    if below == RealFolder::Absent {
        let kind = Kind::NewFolder { mode, is_empty: entries.is_empty() };
        changes.push(Change { path: real.into(), replaces: false, kind });
    }
    for entry in entries {
        let Ok(now) = entry.metadata() else { continue };
        let path = real.join(entry.file_name());
        let before = path.symlink_metadata().ok().filter(|_| below != RealFolder::Absent);
        let is_whiteout = now.file_type().is_char_device() && now.rdev() == 0;
        if before.as_ref().is_some_and(|it| is_whiteout || it.is_dir() != now.is_dir()) {
            changes.push(removal(path.clone()));
        }
        if now.is_dir() {
            let below = match before.filter(Metadata::is_dir) {
                None => RealFolder::Absent,
                Some(_) if is_opaque(&entry.path()) => RealFolder::Hidden,
                Some(_) => below,
            };
            list_folder(&entry.path(), &path, below, changes);
        } else if (now.is_file() || now.is_symlink())
            && !before.as_ref().is_some_and(|it| is_same(it, &now))
        {
            changes.push(Change {
                path,
                replaces: before.is_some(),
                kind: Kind::Written(entry.path()),
            });
        }
    }
}

fn is_opaque(folder: &Path) -> bool {
    let mut mark = [0];
    rustix::fs::getxattr(folder, OPAQUE, &mut mark).is_ok() && mark == *b"y"
}

/// A file is copied when it is opened for writing, whether or not anything is then written.
fn is_same(before: &Metadata, now: &Metadata) -> bool {
    let facts = |it: &Metadata| (it.len(), it.mode(), it.modified().ok());
    facts(before) == facts(now)
}

impl Change {
    /// A new folder with files in it is not named, since those files are.
    pub fn is_worth_naming(&self) -> bool {
        !matches!(self.kind, Kind::NewFolder { is_empty: false, .. })
    }

    /// Moves a program or a library to its path beneath `folder`, and leaves any other file.
    pub fn set_aside_if_code(&self, folder: &Path) {
        let Kind::Written(upper) = &self.kind else { return };
        if upper.symlink_metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o100 != 0)
        {
            let place = beneath(folder, &self.path);
            let _ = fs::create_dir_all(folder_of(&place)).and_then(|()| put(upper, &place));
        }
    }

    pub fn apply(&self) -> Result<()> {
        let path = &self.path;
        let applied = match &self.kind {
            Kind::Removed if !path.is_symlink() && path.is_dir() => fs::remove_dir_all(path),
            Kind::Removed => fs::remove_file(path).or_else(|error| match error.kind() {
                io::ErrorKind::NotFound => Ok(()),
                _ => Err(error),
            }),
            Kind::NewFolder { mode, .. } => {
                DirBuilder::new().recursive(true).mode(*mode).create(path)
            }
            Kind::Written(upper) => {
                fs::create_dir_all(folder_of(path)).and_then(|()| put(upper, path))
            }
        };
        applied.with_context(|| format!("cannot change {}", path.display()))
    }
}

/// Replaces the real file atomically, unless the user may write to the file but not replace it.
fn put(upper: &Path, path: &Path) -> io::Result<()> {
    let _ = rustix::fs::lremovexattr(upper, ORIGIN);
    if fs::rename(upper, path).is_ok() {
        return Ok(());
    }
    let mut draft = tempfile::Builder::new();
    let draft = draft.prefix(".tightfit-");
    if let Ok(target) = fs::read_link(upper) {
        return Ok(draft.make_in(folder_of(path), |new| symlink(&target, new))?.persist(path)?);
    }
    let replace = || -> io::Result<()> {
        let new = draft.tempfile_in(folder_of(path))?;
        fs::copy(upper, new.path())?;
        new.as_file().set_modified(upper.metadata()?.modified()?)?;
        Ok(new.persist(path).map(drop)?)
    };
    replace().or_else(|error| match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ResourceBusy => {
            io::copy(&mut File::open(upper)?, &mut File::create(path)?).map(drop)
        }
        _ => Err(error),
    })
}
