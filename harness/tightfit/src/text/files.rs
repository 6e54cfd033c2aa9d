//! Reading users' text files, and writing results whole or not at all.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use tightfit_model::Bytes;

/// A trace's first line, up to its version.
pub const TRACE_MAGIC: &str = "tightfit trace ";

const SOURCE_ENDINGS: [&str; 10] = ["py", "ipynb", "sh", "js", "rs", "c", "cpp", "cu", "cl", "ptx"];

/// Each file that this process has read for its user, by device and inode.
static INPUTS: Mutex<BTreeSet<(u64, u64)>> = Mutex::new(BTreeSet::new());

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().filter(|found| found.is_file()).map(|found| (found.dev(), found.ino()))
}

/// Keeps [`check_outputs`] from letting this file be replaced.
pub fn mark_input(path: &Path) {
    if let Some(file) = identity(path) {
        INPUTS.lock().expect("nothing panics").insert(file);
    }
}

/// Fails now, and not after a long run, if a report could not be written, or would replace an
/// input, a program, a trace or another output. Call it once the inputs have been read.
pub fn check_outputs<'a>(outputs: impl IntoIterator<Item = &'a Option<PathBuf>>) -> Result<()> {
    let outputs: Vec<_> = outputs.into_iter().collect();
    check_outputs_or_traces(outputs.iter().copied())?;
    for path in outputs.into_iter().flatten() {
        ensure!(
            !start_of(path).starts_with(TRACE_MAGIC.as_bytes()),
            "{} is a trace, and writing there would overwrite it",
            path.display()
        );
    }
    Ok(())
}

/// Like [`check_outputs`], but an output may replace a trace.
pub fn check_outputs_or_traces<'a>(
    outputs: impl IntoIterator<Item = &'a Option<PathBuf>>,
) -> Result<()> {
    let mut seen = BTreeSet::new();
    for path in outputs.into_iter().flatten().filter(|path| *path != Path::new("-")) {
        check_writable(path)?;
        for (clashes, what) in [(is_input(path), "an input"), (is_a_program(path), "a program")] {
            ensure!(!clashes, "{} is {what}, and writing there would overwrite it", path.display());
        }
        let whole = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        ensure!(
            is_stream(path) || seen.insert(whole),
            "{} is named for two outputs",
            path.display()
        );
    }
    Ok(())
}

fn is_input(path: &Path) -> bool {
    let is_marked = |it| INPUTS.lock().expect("nothing panics").contains(&it);
    !is_stream(path) && identity(path).is_some_and(is_marked)
}

/// Whether the file looks like a program. A command may run scripts that it does not name, so
/// protecting the known inputs is not enough.
fn is_a_program(path: &Path) -> bool {
    let (start, ending) = (start_of(path), path.extension().unwrap_or_default());
    let is_source = SOURCE_ENDINGS.iter().any(|source| ending == *source);
    start.starts_with(b"#!") || start.starts_with(b"\x7fELF") || is_source && !start.is_empty()
}

/// The file's first bytes. Empty for a stream, because reading would consume them.
fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    if !is_stream(path) {
        let _ = File::open(path).and_then(|file| file.take(32).read_to_end(&mut start));
    }
    start
}

/// Removes an earlier run's outcome, so that it cannot be mistaken for this run's. Any other file
/// is left alone.
pub fn remove_stale_outcome(path: &Path) {
    remove_if_it_holds(path, &["\"verdict\":"]);
}

/// As [`remove_stale_outcome`], for a page, a JUnit file or a Markdown report.
pub fn remove_stale_report(path: &Path) {
    let marks = [
        "<title>tightfit: ",
        "<testsuites name=\"tightfit gate\"",
        "### The tightfit gate ",
        "| GPU | Memory | Verdict |",
        "| GPU | Memory | Largest ",
    ];
    remove_if_it_holds(path, &marks);
}

fn remove_if_it_holds(path: &Path, marks: &[&str]) {
    let is_ours = |file: Vec<u8>| {
        !file.starts_with(TRACE_MAGIC.as_bytes())
            && marks.iter().any(|mark| memchr::memmem::find(&file, mark.as_bytes()).is_some())
    };
    let is_protected = is_stream(path) || is_input(path) || is_a_program(path);
    if !is_protected && std::fs::read(path).is_ok_and(is_ours) {
        // A symbolic link is kept for the next outcome, so its target is emptied instead.
        let _ =
            if path.is_symlink() { std::fs::write(path, "") } else { std::fs::remove_file(path) };
    }
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path, limit: Bytes) -> Result<String> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    mark_input(path);
    read_text_from(file, path, limit)
}

/// As [`read_text`]. `path` only names the input in errors.
pub fn read_text_from(input: impl Read, path: &Path, limit: Bytes) -> Result<String> {
    let mut bytes = Vec::new();
    input
        .take(limit.0 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= limit.0,
        "{} is larger than the limit of {limit}",
        path.display()
    );
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        bail!(
            "{}:{}: this line is not UTF-8; save the file as UTF-8",
            path.display(),
            line.unwrap_or(0) + 1
        );
    }
    Ok(text.into_owned())
}

/// Replaces the file in one step. `-`, a pipe or a device is written to directly.
pub fn write_whole(path: &Path, mut content: impl Read) -> Result<()> {
    let mut write = || -> io::Result<()> {
        if path == Path::new("-") {
            return io::copy(&mut content, &mut io::stdout()).and_then(|_| io::stdout().flush());
        }
        if is_stream(path) {
            return io::copy(&mut content, &mut File::options().append(true).open(path)?).map(drop);
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut file = draft_beside(&path)?;
        io::copy(&mut content, &mut file)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Fails now, and not after a long run, if [`write_whole`] could not write there.
pub fn check_writable(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
    if path != Path::new("-") && !is_stream(path) {
        draft_beside(path)
            .map_err(|error| io::Error::from(error.kind()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev/fd")
        || path.starts_with("/dev/stdout")
        || path.metadata().is_ok_and(|found| !found.is_file())
}

fn draft_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let mode = path.metadata().map_or(Permissions::from_mode(0o666), |found| found.permissions());
    tempfile::Builder::new().permissions(mode).tempfile_in(folder_of(path))
}

/// The folder that holds a file, `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
