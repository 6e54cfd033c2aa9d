//! The processes under the keeper, and whether any has got round the shims.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{fs, process};

use tightfit_client::files;

/// Parts of the file names of libraries through which a program reaches a device.
const DRIVERS: [&str; 6] = [
    "/libcuda.so",
    "/libnvidia-opencl",
    "/libpocl",
    "/libamdocl",
    "/libigdrcl",
    "/libRusticlOpenCL",
];

/// Every living process below this one.
pub fn descendants() -> Vec<u32> {
    let listed = Path::new("/proc/thread-self/children").exists();
    // The kernel's own lists are far cheaper than reading every process, but are a build option.
    let mut by_parent: HashMap<u32, Vec<u32>> = HashMap::new();
    if !listed {
        for pid in numbers_in("/proc") {
            by_parent
                .entry(state_and_parent(pid).map_or(0, |(_, parent)| parent))
                .or_default()
                .push(pid);
        }
    }
    let mut found = vec![process::id()];
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        found.extend(if listed {
            children(pid)
        } else {
            by_parent.remove(&pid).unwrap_or_default()
        });
        next += 1;
    }
    // A process whose main thread has ended shows as a zombie while its other threads run.
    let lives = |&pid: &u32| {
        state_and_parent(pid).is_some_and(|(state, _)| state != 'Z' || threads(pid).count() > 1)
    };
    found.into_iter().skip(1).filter(lives).collect()
}

fn numbers_in(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn threads(pid: u32) -> impl Iterator<Item = u32> {
    numbers_in(&format!("/proc/{pid}/task"))
}

fn read(pid: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default())
        .into_owned()
}

fn children(pid: u32) -> Vec<u32> {
    let lists: String =
        threads(pid).map(|thread| read(pid, &format!("task/{thread}/children"))).collect();
    lists.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

fn state_and_parent(pid: u32) -> Option<(char, u32)> {
    let stat = read(pid, "stat");
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.chars().next()?, fields.next()?.parse().ok()?))
}

pub struct BypassWatch {
    /// How the shims' paths read in `/proc/PID/maps`.
    own_libraries: String,
    reported: HashSet<u32>,
}

impl BypassWatch {
    pub fn new(folder: &Path) -> Self {
        let libraries = folder.join(files::LIBRARIES);
        let own_libraries = libraries.canonicalize().unwrap_or(libraries).display().to_string();
        Self { own_libraries, reported: HashSet::new() }
    }

    /// The names of the processes newly found with a driver and no shim.
    pub fn look(&mut self) -> Vec<String> {
        let mut escaped = descendants();
        escaped.retain(|pid| !self.reported.contains(pid) && self.has_escaped(*pid));
        self.reported.extend(&escaped);
        escaped.into_iter().map(|pid| read(pid, "comm").trim().to_owned()).collect()
    }

    fn has_escaped(&self, pid: u32) -> bool {
        let maps = read(pid, "maps");
        // The map of a dying process can end early, before the shim's line.
        if !maps.contains("[stack]") {
            return false;
        }
        let (own, other): (Vec<_>, Vec<_>) = maps.lines().partition(|line| {
            line.contains(&self.own_libraries) || line.contains("/memfd:tightfit")
        });
        let has = |lines: &[&str], name| lines.iter().any(|line| line.contains(name));
        // The audit library is in every process, and stands in for no driver.
        let has_shim = own.iter().any(|line| !line.contains(files::AUDIT_LIBRARY));
        has(&other, DRIVERS[0]) && !has(&own, files::CUDA_LIBRARY)
            || !has_shim && DRIVERS.iter().any(|driver| has(&other, driver))
    }
}
