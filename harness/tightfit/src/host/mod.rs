//! What this machine has to run on. We tell that from files, because starting a driver is slow.

mod calibration;
mod card;
pub mod gauge;
pub mod interrupt;
pub mod lock;
pub mod memory_file;
pub mod visible;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

pub use card::HostCard;

use crate::target::Place;

/// Names the OpenCL driver to put under the shim, wherever the run happens.
const OPENCL_DRIVER_VARIABLE: &str = "TIGHTFIT_OPENCL_DRIVER";

const NVIDIA_NODES: &[&str] = &["/dev/nvidiactl", "/dev/dxg", "/dev/nvhost-ctrl"];

/// Part of each GPU driver's library name, and the device nodes that show that it has a card.
const GPU_DRIVERS: [(&str, &[&str]); 3] =
    [("nvidia", NVIDIA_NODES), ("amdocl", &["/dev/kfd"]), ("igdrcl", &["/dev/dri", "/dev/dxg"])];

pub struct HostDrivers {
    /// NVIDIA's `libcuda.so.1`.
    pub cuda_driver: Option<PathBuf>,
    gpu_opencl: Option<String>,
    cpu_opencl: Option<String>,
}

pub fn host() -> &'static HostDrivers {
    static HOST: OnceLock<HostDrivers> = OnceLock::new();
    HOST.get_or_init(|| {
        let installed = installed_opencl_drivers();
        let named = |part: &str| installed.iter().find(|library| library.contains(part)).cloned();
        let chosen = env::var(OPENCL_DRIVER_VARIABLE).ok().filter(|library| !library.is_empty());
        let gpu = || {
            GPU_DRIVERS
                .iter()
                .filter(|(_, nodes)| any_exists(nodes))
                .find_map(|(part, _)| named(part))
        };
        HostDrivers {
            cuda_driver: nvidia_library("libcuda.so.1", &search_path()),
            gpu_opencl: chosen.clone().or_else(gpu),
            cpu_opencl: chosen.or_else(|| named("pocl")),
        }
    })
}

impl HostDrivers {
    pub fn opencl_driver(&self, on: Place) -> Option<&str> {
        if on == Place::Gpu { self.gpu_opencl.as_deref() } else { self.cpu_opencl.as_deref() }
    }

    /// Why a run cannot happen there, if it cannot.
    pub fn lacks(&self, on: Place) -> Option<String> {
        match on {
            Place::Gpu if self.cuda_driver.is_none() && self.gpu_opencl.is_none() => {
                Some("this machine has no GPU".into())
            }
            _ => None,
        }
    }
}

pub const SEARCH_PATH: &str = "LD_LIBRARY_PATH";

/// The folders that this process's loader searches first.
pub fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os(SEARCH_PATH).unwrap_or_default()).collect()
}

/// One of the NVIDIA driver's libraries, where a loader that searches these folders would find it.
pub fn nvidia_library(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    // The toolkit's stubs are for linking, and cannot run anything.
    let usable = folders.iter().filter(|folder| !folder.ends_with("stubs"));
    let on_path = usable.map(|folder| folder.join(name)).find(|library| library.exists());
    let cached = || {
        let listing = Command::new("/sbin/ldconfig").arg("-p").output().ok()?.stdout;
        let listing = String::from_utf8_lossy(&listing);
        let line = listing
            .lines()
            .find(|line| line.split_whitespace().next() == Some(name) && line.contains("64"))?;
        Some(PathBuf::from(line.split_once(" => ")?.1))
    };
    on_path
        .or_else(|| any_exists(NVIDIA_NODES).then(cached)?)
        .and_then(|library| std::path::absolute(library).ok())
}

fn any_exists(nodes: &[&str]) -> bool {
    nodes.iter().any(|node| Path::new(node).exists())
}

/// The libraries that an ICD loader would open.
fn installed_opencl_drivers() -> Vec<String> {
    let vendors = env::var_os("OCL_ICD_VENDORS").filter(|vendors| !vendors.is_empty());
    let vendors = vendors.map_or("/etc/OpenCL/vendors".into(), PathBuf::from);
    let mut files = match fs::read_dir(&vendors) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![vendors],
    };
    files.sort();
    let listed = files.iter().filter(|file| file.extension().is_some_and(|ending| ending == "icd"));
    let mut libraries: Vec<String> =
        listed.filter_map(|file| Some(fs::read_to_string(file).ok()?.trim().to_owned())).collect();
    libraries.extend(
        env::var("OCL_ICD_FILENAMES").iter().flat_map(|names| names.split(':')).map(str::to_owned),
    );
    libraries
}
