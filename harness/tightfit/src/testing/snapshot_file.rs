//! Snapshot files, in insta's format and under its variables, so that `cargo insta review` works.
//! <https://insta.rs/docs/snapshot-files/>

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{self, Path};

use anyhow::{Context, Result, bail, ensure};
use similar::TextDiff;

use crate::text::{files, yaml};

const HEADER: &str = "---\nsource: tightfit\n---\n";

/// Fails unless the file holds `text`. What it should hold is then written where `INSTA_UPDATE` says.
pub fn check(file: &Path, text: &str) -> Result<()> {
    let stored = file.exists().then(|| files::read_text(file, yaml::LARGEST_FILE)).transpose()?;
    let pending = file.with_added_extension("new");
    let stored = stored.as_deref().map(body);
    if stored.as_deref().is_some_and(|stored| agree(stored, text.trim())) {
        let _ = fs::remove_file(pending);
        return Ok(());
    }
    let write = |path: &Path| {
        fs::create_dir_all(files::folder_of(path))
            .with_context(|| format!("cannot write {}", path.display()))
            .and_then(|()| files::write_whole(path, [HEADER, text].concat().as_bytes()))
            .map_err(|error| anyhow::anyhow!("{error:#}; its snapshot would be:\n\n{text}"))
    };
    match env::var("INSTA_UPDATE").unwrap_or_default().as_str() {
        "always" | "1" | "force" => return write(file).map(|()| _ = fs::remove_file(pending)),
        "unseen" if stored.is_none() => return write(file),
        "no" => {}
        "" | "auto" if is_on("CI") => {}
        "" | "auto" | "new" | "unseen" => write(&pending)?,
        other => bail!("INSTA_UPDATE is `{other}`; it can be auto, always, new, unseen or no"),
    }
    // `cargo insta test` sets this, to gather every change in one run.
    ensure!(
        is_on("INSTA_FORCE_PASS"),
        "the outcome is not what {} holds:\n\n{}\nAccept it with `cargo insta review`, or run again with INSTA_UPDATE=always.",
        file.display(),
        changes(&stored.unwrap_or_default(), text)
    );
    Ok(())
}

/// Earlier dry runs gave a launch another name, which stored snapshots and traces still have.
fn agree(stored: &str, text: &str) -> bool {
    let names_a_launch =
        |line: &str| line.trim().strip_prefix("call: ").is_some_and(tightfit_model::is_launch);
    let same = |(a, b)| a == b || names_a_launch(a) && names_a_launch(b);
    stored.lines().count() == text.lines().count() && stored.lines().zip(text.lines()).all(same)
}

fn is_on(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"))
}

/// What follows the header.
fn body(file: &str) -> String {
    let file = file.replace("\r\n", "\n");
    file.split_once("\n---\n").map_or(file.as_str(), |(_, body)| body).trim().to_owned()
}

fn changes(stored: &str, text: &str) -> String {
    let [stored, text] = [stored, text].map(|it| format!("{}\n", it.trim()));
    TextDiff::from_lines(&stored, &text).unified_diff().context_radius(text.len()).to_string()
}

/// `cargo insta test --unreferenced` takes a snapshot that no test has declared for a leftover.
pub fn declare(file: &Path) -> Result<()> {
    let Some(list) = env::var_os("INSTA_SNAPSHOT_REFERENCES_FILE") else { return Ok(()) };
    let line = format!("{}\n", path::absolute(file)?.display());
    let mut list = File::options().create(true).append(true).open(list)?;
    list.write_all(line.as_bytes()).context("cannot add to insta's list of snapshots")
}
