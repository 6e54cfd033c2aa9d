//! A view: the machine's whole tree of files, with an overlay on each part that can be written.
//!
//! An overlay shows one file system, so each mount gets its own. In a user namespace a folder with
//! mounts beneath it cannot be overlaid at all, lest that uncover what they hide. Such a folder is
//! rebuilt from a skeleton, and each of its entries is shown in turn. What no overlay can cover is
//! shown read-only. Only the paths that are meant to be writable lead to real files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{Access, StatVfsMountFlags, access, statvfs};
use tightfit_protocol::files::LIBRARIES;
use tightfit_protocol::guard::{SHM, Step, UPPER, WORK};

use super::builder::Builder;
use super::folders::{self, Folders, beneath};
use crate::host::memory_file::path_of;
use crate::run::stage::{Stage, remove_folder};

/// The kernel's own trees, which hold none of the user's files.
const SHOWN_AS_THEY_ARE: [&str; 3] = ["/proc", "/sys", "/dev"];

/// Each entry of a skeleton costs a mount or a copy.
const LARGEST_SKELETON: usize = 256;
const LARGEST_COPY: u64 = 1 << 20;

pub struct View {
    /// In the run's folder. It holds the layers that are on disk.
    folder: PathBuf,
    /// A tmpfs for the other layers, and for skeletons.
    memory: File,
    layers: Vec<Layer>,
    namespaces: Vec<File>,
    root: Option<File>,
    is_whole: bool,
}

/// Where one overlay puts the run's writes.
pub struct Layer {
    pub shows: PathBuf,
    pub upper: PathBuf,
    /// The real paths of the folders that we put in `upper` ourselves.
    pub prepared: BTreeSet<PathBuf>,
}

struct ViewLayout<'a> {
    view: View,
    builder: Builder,
    /// The view's root and its tmpfs, as the builder names them.
    root: PathBuf,
    memory: PathBuf,
    /// Each mount point, and whether it mounts others on demand.
    mounts: Vec<(PathBuf, bool)>,
    folders: &'a Folders,
    /// See [`Folders::scan`]. Empty outside a user namespace.
    unmapped: BTreeSet<PathBuf>,
    has_user_namespace: bool,
    made: usize,
}

impl View {
    pub fn build(stage: &Stage, folders: &Folders, writable: &[PathBuf]) -> Result<Self> {
        // First, since it sets off the automounts that the view should have.
        let scan = folders.scan();
        let mut builder = Builder::start()?;
        let run = stage.folder().canonicalize()?;
        let (folder, hidden) = (run.join("view"), run.join("view/mounts"));
        fs::create_dir_all(&hidden)?;
        // Otherwise a bind of the run's folder would hold the whole tree again, and a program that
        // clears its temporary files could reach the writable paths through it.
        builder.take(Step::Tmpfs(hidden.clone()))?;
        builder.take(Step::Unbindable(hidden.clone()))?;
        let inside = builder.open(&hidden)?;
        fs::create_dir(path_of(&inside).join("root"))?;
        fs::create_dir(path_of(&inside).join("memory"))?;
        let (root, memory) = (hidden.join("root"), hidden.join("memory"));
        builder.take(Step::Tmpfs(memory.clone()))?;
        let has_user_namespace = builder.has_user_namespace();
        let view = Self {
            folder,
            memory: builder.open(&memory)?,
            layers: Vec::new(),
            namespaces: builder.namespaces()?,
            root: None,
            is_whole: !has_user_namespace,
        };
        let unmapped = if has_user_namespace { scan.unmapped } else { BTreeSet::new() };
        let mounts = mounts()?;
        let mut layout = ViewLayout {
            view,
            builder,
            root,
            memory,
            mounts,
            folders,
            unmapped,
            has_user_namespace,
            made: 0,
        };
        layout.show(Path::new("/"))?;
        // Through an overlay, a socket or a pipe is not the one that the other end has.
        for channel in &scan.channels {
            let _ = layout.bind(channel);
        }
        for path in writable {
            layout.bind(path)?;
        }
        if stage.has_libraries_in_memory() {
            layout.copy_libraries(&run.join(LIBRARIES))?;
        }
        let ViewLayout { mut view, mut builder, root, .. } = layout;
        builder.take(Step::PivotRoot(root))?;
        view.root = Some(builder.open(Path::new("/"))?);
        Ok(view)
    }

    pub fn namespaces(&self) -> Vec<PathBuf> {
        self.namespaces.iter().map(path_of).collect()
    }

    /// Whether every write that would succeed outside the view also succeeds in it.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn root(&self) -> Result<File> {
        Ok(self.root.as_ref().context("the view is unfinished")?.try_clone()?)
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// Moves the layers that are on disk out of the run's folder, and says where to.
    pub fn rescue(&self, stage: &Stage) -> Result<PathBuf> {
        let rescued = stage.folder().with_extension("writes");
        fs::rename(&self.folder, &rescued)?;
        Ok(rescued)
    }
}

impl Drop for View {
    /// The run's folder lasts as long as its trace, and these files can be large.
    fn drop(&mut self) {
        (self.root, self.namespaces) = (None, Vec::new());
        remove_folder(&self.folder);
    }
}

impl ViewLayout<'_> {
    /// Puts a real file or folder in the view, with all that is beneath it.
    fn show(&mut self, path: &Path) -> Result<()> {
        // What the user cannot reach, neither can the program.
        let Ok(found) = path.symlink_metadata() else { return Ok(()) };
        if SHOWN_AS_THEY_ARE.iter().any(|it| path == Path::new(it)) {
            self.bind(path)?;
            let shm = Path::new(SHM).canonicalize().ok().filter(|shm| shm.starts_with(path));
            return self.show_all(shm.as_slice());
        }
        let mut next = self.mounts_just_beneath(path);
        let mounts_on_demand = self.mounts.contains(&(path.to_owned(), true));
        let flags = match mounts_on_demand {
            true => StatVfsMountFlags::RDONLY,
            false => statvfs(path).map_or(StatVfsMountFlags::RDONLY, |it| it.f_flag),
        };
        let can_change = !flags.contains(StatVfsMountFlags::RDONLY);
        if can_change && found.is_dir() {
            let is_forbidden = self.has_user_namespace && !next.is_empty();
            if !is_forbidden && self.overlay(path, path, flags).is_ok() {
                return self.show_all(&next);
            }
            if !next.is_empty()
                && let Some((skeleton, rest)) = self.skeleton(path)?
                && self.overlay(&skeleton, path, flags).is_ok()
            {
                return self.show_all(&rest);
            }
            let entries = self.folders.entries_on_the_way(path);
            next.retain(|mount| !super::is_under_any(mount, &entries));
            next.extend(entries);
        }
        let is_not_found = |error: &anyhow::Error| {
            error
                .downcast_ref()
                .is_some_and(|it: &std::io::Error| it.kind() == std::io::ErrorKind::NotFound)
        };
        match self.bind(path) {
            // An entry of a skeleton can go while the view is being built, and an outer view may still list it.
            Err(error) if is_not_found(&error) || !path.exists() => return Ok(()),
            bound => bound?,
        }
        self.builder.take(Step::ReadOnly(beneath(&self.root, path)))?;
        self.view.is_whole &= !can_change;
        self.show_all(&next)
    }

    fn show_all(&mut self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            self.show(path)?;
        }
        Ok(())
    }

    fn bind(&mut self, path: &Path) -> Result<()> {
        let step = Step::Bind { from: path.into(), to: beneath(&self.root, path) };
        self.builder.take(step).with_context(|| format!("cannot show {}", path.display()))
    }

    fn mounts_just_beneath(&self, folder: &Path) -> Vec<PathBuf> {
        let mut found: Vec<PathBuf> = Vec::new();
        for (mount, _) in &self.mounts {
            let is_new = found.last().is_none_or(|last| !mount.starts_with(last));
            if mount.starts_with(folder) && mount != folder && is_new {
                found.push(mount.clone());
            }
        }
        found
    }

    /// Makes a new folder. Gives its path in this process, and its path in the builder's namespace.
    fn make_folder(&mut self, in_memory: bool) -> Result<(PathBuf, PathBuf)> {
        self.made += 1;
        let name = self.made.to_string();
        let (ours, builders) = match in_memory {
            true => (path_of(&self.view.memory).join(&name), self.memory.join(&name)),
            false => (self.view.folder.join(&name), self.view.folder.join(&name)),
        };
        fs::create_dir(&ours)?;
        Ok((ours, builders))
    }

    /// Checkpoints are large, so writes go to disk. Some file systems cannot hold a layer, though,
    /// and a driver pins shared memory only if it is memory. A layer that will stay empty is
    /// quicker to make and remove in memory, too.
    fn overlay(&mut self, lower: &Path, path: &Path, flags: StatVfsMountFlags) -> Result<()> {
        let has_writable_entry = || {
            fs::read_dir(path)
                .into_iter()
                .flatten()
                .flatten()
                .any(|it| folders::may_change(&it.path()))
        };
        let has_a_place = !self.folders.entries_on_the_way(path).is_empty();
        let is_used =
            folders::may_change(path) || lower == path && (has_a_place || has_writable_entry());
        if is_used && !path.starts_with(SHM) && self.overlay_in(false, lower, path, flags).is_ok() {
            return Ok(());
        }
        self.overlay_in(true, lower, path, flags)
    }

    fn overlay_in(
        &mut self,
        in_memory: bool,
        lower: &Path,
        path: &Path,
        flags: StatVfsMountFlags,
    ) -> Result<()> {
        let (ours, layer) = self.make_folder(in_memory)?;
        let upper = ours.join(UPPER);
        fs::create_dir(ours.join(WORK))?;
        fs::create_dir(&upper)?;
        // The overlay would copy these folders before a write beneath them, and cannot.
        let is_in_lower = |folder: &&PathBuf| lower == path && folder.starts_with(path);
        let mut prepared = Vec::new();
        for folder in self.unmapped.iter().filter(is_in_lower) {
            let copy = upper.join(folder.strip_prefix(path)?);
            // It may have gone since the survey.
            if let Ok(found) = folder.metadata()
                && fs::create_dir(&copy).is_ok()
            {
                prepared.push((folder.clone(), found, copy));
            }
        }
        for (real, found, copy) in prepared.iter().rev() {
            imitate(real, found, copy)?;
        }
        imitate(path, &path.metadata()?, &upper)?;
        let prepared = prepared.into_iter().map(|(real, ..)| real).collect();
        // `statvfs` and `mount` give these three the same values.
        let inherited =
            StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
        let (to, flags) = (beneath(&self.root, path), (flags & inherited).bits());
        self.builder.take(Step::Overlay { lower: lower.into(), layer, to, flags })?;
        self.view.layers.push(Layer { shows: path.into(), upper, prepared });
        Ok(())
    }

    /// A folder with copies of this one's links and small files, and a place to mount each other
    /// entry. Also gives those entries.
    fn skeleton(&mut self, folder: &Path) -> Result<Option<(PathBuf, Vec<PathBuf>)>> {
        let Ok(entries) = fs::read_dir(folder) else { return Ok(None) };
        let entries: Vec<_> = entries.flatten().take(LARGEST_SKELETON + 1).collect();
        if entries.len() > LARGEST_SKELETON {
            return Ok(None);
        }
        let ((ours, skeleton), mut rest) = (self.make_folder(true)?, Vec::new());
        for entry in entries {
            let (real, copy) = (entry.path(), ours.join(entry.file_name()));
            let Ok(found) = entry.metadata() else { continue };
            let is_small = found.is_file() && found.len() <= LARGEST_COPY;
            if let Ok(target) = fs::read_link(&real) {
                symlink(target, copy)?;
            } else if is_small && folders::may_change(&real) && fs::copy(&real, &copy).is_ok() {
                File::open(&copy)?.set_modified(found.modified()?)?;
                imitate(&real, &found, &copy)?;
            } else {
                if found.is_dir() { fs::create_dir(copy) } else { fs::write(copy, "") }?;
                rest.push(real);
            }
        }
        Ok(Some((skeleton, rest)))
    }

    /// Links to the harness's memory files cannot be followed from a user namespace.
    fn copy_libraries(&mut self, libraries: &Path) -> Result<()> {
        let (ours, from) = self.make_folder(true)?;
        copy_folder(libraries, &ours)?;
        Ok(self.builder.take(Step::Bind { from, to: beneath(&self.root, libraries) })?)
    }
}

/// A link to a file in memory becomes that file, and other links stay links.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (path, copy) = (entry.path(), to.join(entry.file_name()));
        match fs::read_link(&path) {
            Ok(target) if !target.starts_with("/proc") => symlink(target, copy)?,
            _ if path.is_dir() => {
                fs::create_dir(&copy)?;
                copy_folder(&path, &copy)?;
            }
            _ => drop(fs::copy(path, copy)?),
        }
    }
    Ok(())
}

/// Gives a copy the owner of the original or, if only root could, leaves the user the same rights.
fn imitate(real: &Path, found: &Metadata, copy: &Path) -> Result<()> {
    let mut mode = found.mode();
    if chown(copy, Some(found.uid()), Some(found.gid())).is_err() {
        let rights =
            [(Access::READ_OK, 0o400), (Access::WRITE_OK, 0o200), (Access::EXEC_OK, 0o100)];
        let held = rights.into_iter().filter(|&(right, _)| access(real, right).is_ok());
        mode = mode & !0o700 | held.map(|(_, bit)| bit).sum::<u32>();
    }
    Ok(fs::set_permissions(copy, Permissions::from_mode(mode))?)
}

/// Sorted, so that a mount comes straight before those beneath it.
fn mounts() -> Result<Vec<(PathBuf, bool)>> {
    let table = fs::read("/proc/self/mounts")?;
    let row = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == b' ').skip(1);
        Some((unescape(fields.next()?), fields.next()? == b"autofs"))
    };
    // Of two mounts at one place, the later covers the earlier.
    let mounts: std::collections::BTreeMap<_, _> =
        table.split(|&byte| byte == b'\n').filter_map(row).collect();
    Ok(mounts.into_iter().collect())
}

/// The kernel writes a space, a tab, a newline or a backslash as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at(part.len().min(3));
        path.push(digits.iter().fold(0, |byte: u8, digit| byte << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}
