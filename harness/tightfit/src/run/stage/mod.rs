//! A run's private folder, with the shims in it, and the environment that leads programs there.

mod cuda;
mod gpu;
mod nvml;
mod opencl;
mod python;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{env, fmt};

use anyhow::Result;
pub use gpu::Gpu;
use rustix::fs::{Mode, OFlags, ResolveFlags, StatVfsMountFlags};
use tempfile::TempDir;
use tightfit_model::Setup;
use tightfit_model::wire::Wire;
use tightfit_protocol::libraries::Library;
use tightfit_protocol::{files, ledger};

use crate::device_code;
use crate::host::memory_file::{memory_file, path_of};
use crate::host::visible;
use crate::text::log::log;

/// Tools that keep what they have installed under the home folder, and the variable that says where.
const HOME_TOOLS: [(&str, &str); 3] =
    [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"), ("PYTHONUSERBASE", ".local")];

const PREFIX: &str = "tightfit-";

pub struct Stage {
    folder: TempDir,
    /// Tells a later run that the folder is in use.
    _lock: File,
    /// Where libraries live when the folder's mount forbids running code.
    memory_files: Option<Vec<(File, PathBuf)>>,
    /// The root of the view that the programs are in.
    pub view_root: Option<File>,
    changes: Vec<(&'static str, VariableChange)>,
    gpu: Gpu,
    _device_code: device_code::Server,
}

enum VariableChange {
    Set(OsString),
    Unset,
    /// Unless the scenario or the caller's environment sets it.
    Default(OsString),
    /// Unless the scenario sets it.
    Fix(OsString),
    /// To a list with colons between its items.
    Prepend(OsString),
}

impl fmt::Display for VariableChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(value) | Self::Fix(value) => write!(f, "is set to {}", value.display()),
            Self::Unset => f.write_str("is removed"),
            Self::Default(value) => write!(f, "is {} by default", value.display()),
            Self::Prepend(item) => write!(f, "starts with {}", item.display()),
        }
    }
}

impl Stage {
    pub fn new(setup: &Setup, gpu: Gpu) -> Result<Self> {
        let parent = temporary_folder();
        static CLEARED: Once = Once::new();
        CLEARED.call_once(|| clear_abandoned(&parent));
        Self::fill(&parent, setup, gpu).map_err(|error| match error.chain().len() {
            // A bare I/O error comes from writing to the run's folder.
            1 if error.is::<std::io::Error>() => error.context(format!(
                "cannot set up the run in {}; set TMPDIR to a writable folder with room",
                parent.display()
            )),
            _ => error,
        })
    }

    fn fill(parent: &Path, setup: &Setup, gpu: Gpu) -> Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        let _lock = File::open(folder.path())?;
        _lock.lock()?;
        let noexec = rustix::fs::statvfs(folder.path())?.f_flag.contains(StatVfsMountFlags::NOEXEC);
        let _device_code = device_code::Server::start(folder.path(), cuda::compiled_for(setup))?;
        let mut stage = Self {
            folder,
            _lock,
            memory_files: noexec.then(Vec::new),
            view_root: None,
            changes: Vec::new(),
            gpu,
            _device_code,
        };
        fs::write(stage.path(files::SETUP), setup.to_bytes())?;
        fs::write(stage.path(files::LEDGER), vec![0; size_of::<ledger::LedgerFile>()])?;
        fs::write(stage.path(files::REAPED), [])?;
        stage.make_folder(files::JOURNALS)?;
        let libraries = stage.make_folder(files::LIBRARIES)?;
        stage.prepend("LD_LIBRARY_PATH", libraries);
        // Provers keep their locks there, and parallel runs must not wait for each other.
        let temporary = stage.make_folder("tmp")?;
        stage.fix("TMPDIR", temporary);
        stage.drop_runner_variables();
        opencl::install(&mut stage, setup)?;
        cuda::install(&mut stage, setup)?;
        nvml::install(&mut stage, setup)?;
        python::install(&mut stage, setup)?;
        for (name, change) in &stage.changes {
            log!("{name} {change}");
        }
        Ok(stage)
    }

    pub fn make_private_home(&mut self) -> Result<PathBuf> {
        let home = self.make_folder("home")?;
        self.fix("XDG_CACHE_HOME", home.join(".cache"));
        self.fix("HOME", &home);
        for (variable, folder) in HOME_TOOLS {
            if let Some(home) = env::home_dir() {
                self.set_default(variable, home.join(folder));
            }
        }
        Ok(home)
    }

    /// Whether the programs can see something at this absolute path.
    pub fn shows(&self, path: &Path) -> bool {
        let Some(root) = &self.view_root else { return path.exists() };
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        rustix::fs::openat2(root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT).is_ok()
    }

    pub fn has_libraries_in_memory(&self) -> bool {
        self.memory_files.is_some()
    }

    /// Under Landlock, a program can open the descriptors only of a thread that is confined too.
    pub fn lend_libraries_through_this_thread(&self) -> Result<()> {
        let thread = rustix::thread::gettid().as_raw_nonzero();
        for (file, link) in self.memory_files.iter().flatten() {
            fs::remove_file(link)?;
            symlink(format!("/proc/{thread}/fd/{}", file.as_raw_fd()), link)?;
        }
        Ok(())
    }

    /// A `cargo test` in this run must not start a run of its own round each test.
    fn drop_runner_variables(&mut self) {
        for (name, value) in env::vars_os() {
            let name = name.to_string_lossy();
            let is_a_runner = name.starts_with("CARGO_TARGET_") && name.ends_with("_RUNNER");
            if is_a_runner && value.to_string_lossy().contains("tightfit") {
                self.unset(name.into_owned().leak());
            }
        }
    }

    /// In a nested run, removes the outer run's library from a list, or our programs would report
    /// to it.
    fn leave_outer_run(&mut self, variable: &'static str, library: &str) {
        let list = env::var_os(variable).unwrap_or_default();
        let (outer, others): (Vec<_>, Vec<_>) =
            env::split_paths(&list).partition(|it| it.ends_with(library));
        if let Ok(others) = env::join_paths(others)
            && !outer.is_empty()
        {
            self.set(variable, others);
        }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    fn make_folder(&self, name: &str) -> Result<PathBuf> {
        fs::create_dir(self.path(name))?;
        Ok(self.path(name))
    }

    /// Where a library goes in the shims' folder.
    fn path_for(&self, library: &Library) -> PathBuf {
        self.path(files::LIBRARIES).join(library.soname)
    }

    fn add(&mut self, library: &Library) -> Result<PathBuf> {
        self.add_as(library, tightfit_shims::code(library))
    }

    fn add_as(&mut self, library: &Library, code: &[u8]) -> Result<PathBuf> {
        let path = self.path_for(library);
        match &mut self.memory_files {
            None => fs::write(&path, code)?,
            Some(kept) => {
                let file = memory_file(library.soname, code)?;
                symlink(path_of(&file), &path)?;
                kept.push((file, path.clone()));
            }
        }
        Ok(path)
    }

    fn set(&mut self, variable: &'static str, value: impl Into<OsString>) {
        self.changes.push((variable, VariableChange::Set(value.into())));
    }

    fn unset(&mut self, variable: &'static str) {
        self.changes.push((variable, VariableChange::Unset));
    }

    pub fn set_default(&mut self, variable: &'static str, value: impl Into<OsString>) {
        self.changes.push((variable, VariableChange::Default(value.into())));
    }

    fn fix(&mut self, variable: &'static str, value: impl Into<OsString>) {
        self.changes.push((variable, VariableChange::Fix(value.into())));
    }

    pub fn prepend(&mut self, variable: &'static str, item: impl Into<OsString>) {
        self.changes.push((variable, VariableChange::Prepend(item.into())));
    }

    /// What to set for a program whose scenario asks for `wanted`. No scenario can hide the shims.
    /// `None` removes a variable.
    pub fn variables(
        &self,
        wanted: &BTreeMap<String, String>,
    ) -> BTreeMap<String, Option<OsString>> {
        let mut variables: BTreeMap<_, _> =
            wanted.iter().map(|(name, value)| (name.clone(), Some(value.into()))).collect();
        for (name, change) in &self.changes {
            let current = variables.get(*name).cloned().unwrap_or_else(|| env::var_os(name));
            let value = match (change, current.filter(|current| !current.is_empty())) {
                (VariableChange::Fix(_), _) if wanted.contains_key(*name) => continue,
                (VariableChange::Default(_), Some(_)) => continue,
                (VariableChange::Unset, _) => None,
                (VariableChange::Prepend(item), Some(rest)) => {
                    Some([item.clone(), rest].join(OsStr::new(":")))
                }
                (
                    VariableChange::Set(value)
                    | VariableChange::Fix(value)
                    | VariableChange::Default(value)
                    | VariableChange::Prepend(value),
                    _,
                ) => Some(value.clone()),
            };
            variables.insert((*name).into(), value);
        }
        if let Some(list) = self.gpu.visible_list(wanted.get(visible::VARIABLE)) {
            variables.insert(visible::VARIABLE.into(), Some(list.into()));
        }
        variables
    }
}

/// `TMPDIR`, unless the loader would split or expand its name.
fn temporary_folder() -> PathBuf {
    let usable = |folder: &PathBuf| {
        !folder.as_os_str().as_bytes().iter().any(|byte| b":;$\n".contains(byte))
    };
    std::path::absolute(env::temp_dir()).ok().filter(usable).unwrap_or_else(|| "/tmp".into())
}

/// Removes the folders of runs that were killed. A run locks its folder before it writes in it.
fn clear_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let is_a_runs = is_folder
            && entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())
            && [files::SETUP, files::LEDGER].iter().all(|file| path.join(file).is_file());
        if is_a_runs && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
            remove_folder(&path);
        }
    }
}

/// Even if some of the folders in it are closed to their owner, as an overlay leaves one.
pub fn remove_folder(folder: &Path) {
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true => remove_folder(&entry.path()),
            false => drop(fs::remove_file(entry.path())),
        }
    }
    let _ = fs::remove_dir(folder);
}
