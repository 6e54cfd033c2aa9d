//! Finding processes that have got round the shims, from the files that they have mapped.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use tightfit_protocol::{files, libraries};

use crate::descendants::{descendants, read};

/// Parts of the vendor libraries' paths.
const CUDA_DRIVER: &str = "/libcuda.so";
const OPENCL_DRIVERS: [&str; 5] =
    ["/libnvidia-opencl", "/libpocl", "/libamdocl", "/libigdrcl.", "/libRusticlOpenCL"];
/// Libraries that PoCL loads for itself.
const PARTS_OF_POCL: [&str; 2] = ["/libpocl-devices", "/libpocl-llvm"];

pub struct BypassWatch {
    /// How the shims' paths start in `/proc/PID/maps`.
    own_libraries: String,
    reported: HashSet<u32>,
}

impl BypassWatch {
    pub fn new(folder: &Path) -> Self {
        let libraries = folder.join(files::LIBRARIES);
        let own_libraries = libraries.canonicalize().unwrap_or(libraries).display().to_string();
        Self { own_libraries, reported: HashSet::new() }
    }

    /// The names of the processes newly found with a driver that no shim covers.
    pub fn look(&mut self) -> Vec<String> {
        let mut escaped = descendants();
        escaped
            .retain(|pid| !self.reported.contains(pid) && self.shows_escape(&read(*pid, "maps")));
        self.reported.extend(&escaped);
        escaped.into_iter().map(|pid| read(pid, "comm").trim().to_owned()).collect()
    }

    fn shows_escape(&self, maps: &str) -> bool {
        // The map of a dying process can be cut short, before the shim's line.
        if !maps.contains("[stack]") {
            return false;
        }
        let paths = maps.lines().filter_map(|line| line.get(line.find('/')?..));
        let (own, other): (BTreeSet<&str>, BTreeSet<&str>) = paths.partition(|path| {
            path.starts_with(&self.own_libraries) || path.starts_with("/memfd:tightfit")
        });
        let has_shim = |name: &str| own.iter().any(|path| path.contains(name));
        let is_any = |path: &str, parts: &[&str]| parts.iter().any(|part| path.contains(part));
        // The OpenCL shim covers one driver. A loader that a program brings can open another.
        let opencl = other
            .iter()
            .filter(|path| is_any(path, &OPENCL_DRIVERS) && !is_any(path, &PARTS_OF_POCL));
        opencl.count() > usize::from(has_shim(libraries::OPENCL.soname))
            || other.iter().any(|path| path.contains(CUDA_DRIVER))
                && !has_shim(libraries::CUDA.soname)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_driver_needs_its_own_shim() {
        let (opencl, nvml) = ("/run/lib/libtightfit-opencl.so", "/run/lib/libnvidia-ml.so.1");
        let pocl = "/usr/lib/libpocl.so.2.10.0";
        for (paths, escapes) in [
            (&[pocl, pocl, "/usr/lib/pocl/libpocl-devices-pthread.so", opencl][..], false),
            (&[pocl], true),
            (&[pocl, nvml], true),
            (&[pocl, "/venv/pyopencl/.libs/libpocl-3a06e60a.so", opencl], true),
            (&["/usr/lib/libcuda.so.580.1", "/memfd:tightfit-libcuda.so.1 (deleted)"], false),
            (&["/usr/lib/libcuda.so.580.1", opencl], true),
            (&["/usr/lib/libcudart.so.13"], false),
        ] {
            let maps: String = paths
                .iter()
                .map(|path| format!("7f00-7f01 r--p 00000000 fe:00 12   {path}\n"))
                .collect();
            let watch = BypassWatch::new(Path::new("/run"));
            assert_eq!(watch.shows_escape(&format!("{maps}[stack]\n")), escapes, "{paths:?}");
            assert!(!watch.shows_escape(&maps));
        }
    }
}
