//! The folders that a run is likely to work in, and what a view must know of them beforehand.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use rustix::fs::{Access, access};
use rustix::process::{getegid, geteuid};
use tightfit_protocol::guard::SHM;

use crate::run::Plan;

/// Where compilers and tools keep what they can make again. Some key it by the device's name.
pub const CACHES: [&str; 8] = [
    "__pycache__",
    ".cache",
    ".cupy",
    ".nv",
    ".pytest_cache",
    ".rust-gpu-tools",
    ".triton",
    ".ccache",
];

/// Marks the folder that holds it as a cache, as Cargo does with `target`.
pub const CACHE_TAG: &str = "CACHEDIR.TAG";

/// How many entries a scan reads under the working folder, and under any other.
const NEAR_ENTRIES: usize = 2000;
const FAR_ENTRIES: usize = 200;
const MOST_NAMED: usize = 256;

/// Every path has had its links resolved.
pub struct Folders {
    pub working: PathBuf,
    pub home: Option<PathBuf>,
    cache: Option<PathBuf>,
    /// The folders that every program may use, and what the commands and their variables name.
    others: BTreeSet<PathBuf>,
}

#[derive(Default)]
pub struct Scan {
    /// Named pipes, and sockets that are in use.
    pub channels: BTreeSet<PathBuf>,
    /// The folders of another owner or group on the way to one that the user can write in, and the
    /// folders above those.
    pub unmapped: BTreeSet<PathBuf>,
}

impl Folders {
    pub fn of(plan: &Plan) -> Result<Self> {
        let working = resolve(plan.program.folder.as_deref().unwrap_or(Path::new(".")))?;
        let real = |path: &OsStr| Path::new(path).canonicalize().ok();
        let shared = [env::temp_dir(), "/tmp".into(), "/var/tmp".into(), SHM.into()];
        let mut others: BTreeSet<_> = shared.iter().filter_map(|it| real(it.as_ref())).collect();
        let services = plan.services.iter().map(|service| &service.program);
        for program in services.chain([&plan.program]) {
            let folder = resolve(program.folder.as_deref().unwrap_or(Path::new(".")))?;
            let paths = program.possible_paths().map(|path| folder.join(path));
            for path in
                paths.filter(|path| path.parent().is_some_and(Path::exists)).take(MOST_NAMED)
            {
                others.extend(path.ancestors().find_map(|it| it.canonicalize().ok()));
            }
            others.insert(folder);
        }
        others.retain(|place| place.parent().is_some() && !is_the_kernels(place));
        let variable = |name| env::var_os(name).as_deref().and_then(real);
        let home = env::home_dir().and_then(|home| real(home.as_ref()));
        Ok(Self { working, home, cache: variable("XDG_CACHE_HOME"), others })
    }

    fn all(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.working].into_iter().chain(&self.home).chain(&self.others)
    }

    /// The entries of `folder` that are one of these folders, or lead to one.
    pub fn entries_on_the_way(&self, folder: &Path) -> Vec<PathBuf> {
        let entry =
            |place: &PathBuf| Some(folder.join(place.strip_prefix(folder).ok()?.iter().next()?));
        self.all().filter_map(entry).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Looks through the top of each folder. To look everywhere would take minutes.
    pub fn scan(&self) -> Scan {
        let mut scan = Scan { channels: self.sockets_in_use(), ..Scan::default() };
        let mut seen = BTreeSet::new();
        for place in self.all() {
            if place.metadata().is_ok_and(|found| found.file_type().is_fifo()) {
                scan.channels.insert(place.clone());
            }
            let mut left = if *place == self.working { NEAR_ENTRIES } else { FAR_ENTRIES };
            let start = if place.is_dir() { place } else { place.parent().unwrap_or(place) };
            let mut queue = VecDeque::from([start.to_owned()]);
            while let Some(folder) = queue.pop_front() {
                if is_the_kernels(&folder) || !seen.insert(folder.clone()) {
                    continue;
                }
                scan.consider(&folder);
                if left == 0 {
                    continue;
                }
                for entry in fs::read_dir(&folder).into_iter().flatten().flatten().take(left) {
                    left -= 1;
                    match entry.file_type() {
                        Ok(kind) if kind.is_dir() => queue.push_back(entry.path()),
                        Ok(kind) if kind.is_fifo() => drop(scan.channels.insert(entry.path())),
                        _ => {}
                    }
                }
            }
        }
        scan
    }

    /// A stale socket is left out, so that a program can remove it and bind its own.
    fn sockets_in_use(&self) -> BTreeSet<PathBuf> {
        let table = fs::read("/proc/net/unix").unwrap_or_default();
        let table = String::from_utf8_lossy(&table);
        // The path follows seven fields.
        let name = |line| {
            (0..7).try_fold(line, |rest: &str, _| Some(rest.trim_start().split_once(' ')?.1))
        };
        let names: BTreeSet<&str> = table.lines().filter_map(name).collect();
        let paths = names.iter().filter_map(|name| self.working.join(name).canonicalize().ok());
        paths.filter(|path| path.metadata().is_ok_and(|it| it.file_type().is_socket())).collect()
    }

    /// Whether the path is in a hidden folder of the home folder, where programs cache things by
    /// the device's name.
    pub fn is_hidden_in_home(&self, path: &Path) -> bool {
        let Some(home) = &self.home else { return false };
        let entry = path.strip_prefix(home).ok().and_then(|rest| rest.iter().next());
        let hidden = entry.filter(|name| name.as_bytes().starts_with(b".")).map(|it| home.join(it));
        let mut folders = hidden.iter().chain(&self.cache);
        folders.any(|folder| path.starts_with(folder) && !self.working.starts_with(folder))
    }

    /// The working folder does not count as a cache even if it lies in one. `new_tags` are the
    /// `CACHEDIR.TAG` files that the run made in its view.
    pub fn is_in_a_cache(&self, path: &Path, new_tags: &[PathBuf]) -> bool {
        let is_a_cache = |folder: &Path| {
            folder.file_name().is_some_and(|name| CACHES.iter().any(|cache| name == *cache))
                || self.cache.as_deref() == Some(folder)
                || folder.join(CACHE_TAG).exists()
                || new_tags.iter().any(|tag| tag.parent() == Some(folder))
        };
        path.ancestors().take_while(|folder| !self.working.starts_with(folder)).any(is_a_cache)
    }
}

impl Scan {
    fn consider(&mut self, folder: &Path) {
        let own = (geteuid().as_raw(), getegid().as_raw());
        let is_unmapped =
            |folder: &&Path| folder.metadata().is_ok_and(|found| (found.uid(), found.gid()) != own);
        let mut unknown = folder.ancestors().take_while(|it| !self.unmapped.contains(*it));
        if let Some(lowest) = unknown.find(is_unmapped).filter(|_| may_change(folder)) {
            self.unmapped.extend(lowest.ancestors().map(Path::to_owned));
        }
    }
}

fn is_the_kernels(path: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|it| path.starts_with(it)) && !path.starts_with(SHM)
}

/// Whether the user can write to the path, or else make it.
pub fn may_change(path: &Path) -> bool {
    let existing = path.ancestors().find(|it| it.exists());
    existing.is_some_and(|it| access(it, Access::WRITE_OK).is_ok())
}

/// The absolute path with no links in it, even if its end does not exist yet.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let whole =
        std::path::absolute(path).with_context(|| format!("cannot find `{}`", path.display()))?;
    let resolved = whole.ancestors().find_map(|start| {
        let rest = whole.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.join(rest).components().collect())
    });
    Ok(resolved.unwrap_or(whole))
}

/// Where an absolute path lies in a tree with this root.
pub fn beneath(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}
