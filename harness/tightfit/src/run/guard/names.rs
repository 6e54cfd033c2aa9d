//! The few names of files that a report gives. They go into the trace, which gets shared, so none
//! is an absolute path.

use std::path::{Path, PathBuf};

use super::folders::Folders;
use crate::text::quote;
use crate::trace::FileNames;

const MOST_NAMES: usize = 5;

/// Each path comes with whether a file is there now. Those would have been lost, so they go first.
pub fn of(paths: Vec<(PathBuf, bool)>, folders: &Folders) -> FileNames {
    let mut ranked: Vec<_> = (paths.into_iter())
        .map(|(path, replaces)| {
            let is_elsewhere = !path.starts_with(&folders.working);
            (folders.is_hidden_in_home(&path), !replaces, is_elsewhere, path)
        })
        .collect();
    ranked.sort();
    let mut seen = std::collections::HashSet::new();
    ranked.retain(|(.., path)| seen.insert(path.clone()));
    let first = ranked.iter().take(MOST_NAMES).map(|(.., path)| name(path, folders)).collect();
    FileNames { first, more: ranked.len().saturating_sub(MOST_NAMES) as u64 }
}

fn name(path: &Path, folders: &Folders) -> String {
    // From the root, a relative path would tell as much as an absolute one.
    let under = |folder: &PathBuf| folder.parent().and(path.strip_prefix(folder).ok());
    let name = match (under(&folders.working), folders.home.as_ref().and_then(under)) {
        (Some(rest), _) => rest.to_owned(),
        (None, Some(rest)) => Path::new("~").join(rest),
        (None, None) => Path::new("...").join(path.file_name().unwrap_or_default()),
    };
    quote::one_line(&name.to_string_lossy())
}
