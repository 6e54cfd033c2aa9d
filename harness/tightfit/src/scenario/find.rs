//! Finding the scenario files under a path, and each one's name and snapshot folder.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::text::files;

pub struct FoundScenario {
    pub path: PathBuf,
    /// Its path below the scenarios' folder, without the ending.
    pub name: String,
    /// The folder of that name's snapshots.
    pub snapshots: PathBuf,
}

/// Files named `*.device.yaml` are devices, and are passed over.
pub fn find(path: &Path) -> Result<Vec<FoundScenario>> {
    let whole = path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
    let start = if whole.is_dir() { whole.as_path() } else { files::folder_of(&whole) };
    // A scenario has the same name and snapshot whichever part of `scenarios` is asked for.
    let named = start.ancestors().find(|folder| folder.ends_with("scenarios"));
    let root = named.unwrap_or(start);
    let snapshots = named.and_then(Path::parent).unwrap_or(root).join("snapshots");
    let mut paths = Vec::new();
    match whole.is_dir() {
        true => walk(path, &mut paths)?,
        false => paths.push(path.to_owned()),
    }
    paths.sort();
    let found = |file: PathBuf| {
        let place = whole.join(file.strip_prefix(path).unwrap_or(&file));
        let name =
            place.strip_prefix(root).unwrap_or(&place).with_extension("").display().to_string();
        FoundScenario { path: file, name, snapshots: snapshots.clone() }
    };
    let all: Vec<FoundScenario> = paths.into_iter().map(found).collect();
    let mut named = HashMap::new();
    for FoundScenario { path, name, .. } in &all {
        if let Some(other) = named.insert(name, path) {
            bail!("{} and {} are both named `{name}`; rename one", other.display(), path.display());
        }
    }
    Ok(all)
}

fn walk(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let stem = name.strip_suffix(".yaml").or(name.strip_suffix(".yml"));
        if name.starts_with('.') {
            continue;
        } else if entry.path().is_dir() {
            walk(&entry.path(), found)?;
        } else if stem.is_some_and(|stem| !stem.ends_with(".device") && stem != "device") {
            found.push(entry.path());
        }
    }
    Ok(())
}
