//! The processes under the supervisor.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, process};

/// Every living process below this one.
pub fn descendants() -> Vec<u32> {
    descendants_of(process::id())
}

pub fn descendants_of(ancestor: u32) -> Vec<u32> {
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
    let mut found = vec![ancestor];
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

pub fn read(pid: u32, file: &str) -> String {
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
