//! Notices that the host is about to run out of memory, before the system kills something for it.

use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tightfit_client::sys;

pub const REASON: &str =
    "this machine has too little memory; run a smaller case, or run this one dry";

const INTERVAL: Duration = Duration::from_millis(10);

/// The memory to leave free, which is more than kernels can touch between two checks. A small
/// machine leaves an eighth of its memory instead.
const RESERVE: u64 = 512 << 20;

/// For each version of control groups: where it is mounted, and the names of a group's limit, its
/// use, and the parts of that which the system can take back.
const GROUPS: [(&str, [&str; 2], [&str; 2]); 2] = [
    ("/sys/fs/cgroup", ["memory.max", "memory.current"], ["active_file", "inactive_file"]),
    (
        "/sys/fs/cgroup/memory",
        ["memory.limit_in_bytes", "memory.usage_in_bytes"],
        ["total_active_file", "total_inactive_file"],
    ),
];

/// Whether the host is nearly out of memory. It is cheap enough to call before each piece of work.
pub fn is_near() -> bool {
    static LAST_GOOD: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = crate::lock(&LAST_GOOD);
    if last.is_some_and(|last| last.elapsed() < INTERVAL) {
        return false;
    }
    let _errno = sys::KeepErrno::default();
    let is_near = limits().into_iter().any(|(total, left)| left < RESERVE.min(total / 8));
    *last = (!is_near).then(Instant::now);
    is_near
}

fn field(text: &str, name: &str) -> Option<u64> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines
        .find_map(|mut words| words.next().filter(|&word| word == name).and(words.next()))?
        .parse()
        .ok()
}

/// The size of the machine and of each control group that holds us, with what is left of it.
fn limits() -> Vec<(u64, u64)> {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let (machine, mut limits) = (read(Path::new("/proc/meminfo")), Vec::new());
    let bytes = |name| field(&machine, name).map(|kib| kib << 10);
    if let Some(whole) = bytes("MemTotal:").zip(bytes("MemAvailable:")) {
        limits.push(whole);
    }
    for line in read(Path::new("/proc/self/cgroup")).lines() {
        let ((mount, files, cached), own) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", own] => (GROUPS[0], own),
            [_, "memory", own] => (GROUPS[1], own),
            _ => continue,
        };
        for group in Path::new(own.trim_start_matches('/')).ancestors() {
            let group = Path::new(mount).join(group);
            let number = |file| read(&group.join(file)).trim().parse::<u64>().ok();
            if let Some(limit) = number(files[0])
                && let Some(used) = number(files[1])
            {
                let statistics = read(&group.join("memory.stat"));
                let cached = cached.iter().filter_map(|name| field(&statistics, name)).sum();
                limits.push((limit, limit.saturating_sub(used.saturating_sub(cached))));
            }
        }
    }
    limits
}
