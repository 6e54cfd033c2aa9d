//! The files that a recorded run read or ran, and whether they are still the same.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;
use std::{env, iter};

use regex_lite::Regex;
use tightfit_protocol::guard::{self, Report};

use super::Plan;
use super::origin::{Freshness, digest};
use super::stage::Stage;

/// Of a larger file, only the length and this much of the start count.
const MOST_READ: u64 = 256 << 20;

/// What belongs to the machine or to a language's installation, and differs wherever a trace goes.
static SYSTEM: LazyLock<Regex> = LazyLock::new(|| {
    let folders = "^/(bin|sbin|lib[^/]*|usr|etc|proc|sys|dev|run|var/(cache|lib))/";
    let languages =
        r"/(\.rustup|\.pyenv/(shims|libexec|plugins))/|/(lib)?python3[^/]*$|/pyvenv\.cfg$";
    Regex::new(&format!("{folders}|{languages}")).expect("the pattern is fixed")
});

/// The digest of each input, by its path from the command's folder. `None` if they were not seen.
pub fn of(stage: &Stage, plan: &Plan) -> Option<BTreeMap<String, String>> {
    let reports = fs::read(stage.path(guard::REPORTS)).ok()?;
    let (mut reports, folder) = (reports.as_slice(), folder(plan)?);
    let pocl = env::var_os("POCL_CACHE_DIR").map(PathBuf::from);
    let mut inputs = BTreeMap::new();
    while let Some(report) = Report::read(&mut reports) {
        let path = match report {
            // Here, a link such as /proc/self/exe or /dev/stdin would lead to one of our own files.
            Report::Input(path) if path.starts_with("/proc") || path.starts_with("/dev") => {
                continue;
            }
            Report::Input(path) => source_of(path),
            Report::Unmonitored => return None,
            _ => continue,
        };
        let is_a_cache = |path: &PathBuf| pocl.as_ref().is_some_and(|it| path.starts_with(it));
        let Some(path) = path.canonicalize().ok().filter(|it| !is_system(it) && !is_a_cache(it))
        else {
            continue;
        };
        if let Some(digest) = digest_of(&path).filter(|_| !path.starts_with(stage.folder())) {
            inputs.insert(portable(&path, &folder).display().to_string(), digest);
        }
    }
    Some(inputs)
}

pub fn freshness(recorded: &BTreeMap<String, String>, plan: &Plan) -> Freshness {
    let (folder, mut freshness) = (folder(plan).unwrap_or_default(), Freshness::Fresh);
    for (name, was) in recorded {
        let path = match (name.strip_prefix("~/"), env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => folder.join(name),
        };
        match digest_of(&path) {
            Some(now) if now == *was => {}
            Some(_) => return Freshness::Stale(format!("another version of {name}")),
            None => freshness = Freshness::Unknown(format!("{name} is not here to compare with")),
        }
    }
    freshness
}

fn folder(plan: &Plan) -> Option<PathBuf> {
    plan.program.folder.as_deref().unwrap_or(Path::new(".")).canonicalize().ok()
}

fn is_system(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let is_installed = text.contains("/site-packages/") || text.contains("/dist-packages/");
    !is_installed && (SYSTEM.is_match(&text) || text.contains("/lib/python3"))
}

/// Python opens only the bytecode of a module whose source has not changed.
fn source_of(path: PathBuf) -> PathBuf {
    let cache = path.parent().filter(|it| it.file_name() == Some(OsStr::new("__pycache__")));
    match (cache, path.file_prefix()) {
        (Some(cache), Some(module)) => cache.with_file_name(module).with_extension("py"),
        _ => path,
    }
}

fn digest_of(path: &Path) -> Option<String> {
    let file = File::open(path).ok()?;
    let length = file.metadata().ok().filter(|it| it.is_file())?.len();
    let start = digest(BufReader::with_capacity(1 << 16, file.take(MOST_READ))).ok()?;
    Some(if length > MOST_READ { format!("{start}{length:x}") } else { start })
}

/// The path relative to `folder`, or to the home folder if it lies there and `folder` is elsewhere.
fn portable(path: &Path, folder: &Path) -> PathBuf {
    let shared = folder.ancestors().find(|it| path.starts_with(it)).unwrap_or(Path::new("/"));
    let home = env::home_dir().filter(|home| home.parent().is_some() && home.starts_with(shared));
    if let Some(rest) = home.filter(|home| home != folder).and_then(|it| path.strip_prefix(it).ok())
    {
        return Path::new("~").join(rest);
    }
    let ups = folder.components().count() - shared.components().count();
    let rest = path.strip_prefix(shared).unwrap_or(path);
    iter::repeat_n(Component::ParentDir, ups).chain(rest.components()).collect()
}
