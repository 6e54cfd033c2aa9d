//! The folder that `tightfit record` leaves: a device file, a trace, and a scenario that names both.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::outcome::Verdict;
use crate::run::{FinishedRun, Plan};
use crate::target::Place;
use crate::text::files;
use crate::text::size::Size;
use crate::text::yaml::Version;

const DEVICE: &str = "device.yaml";
const SCENARIO: &str = "scenario.yaml";
pub const TRACE: &str = "run.trace";

/// What the reporter lets the scenario show. Provers are given private keys, so by default that
/// is the program's name alone.
pub struct PublicCommand {
    pub command: Vec<String>,
    /// Whether `command` is all of it.
    pub whole: bool,
    pub env: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Scenario<'a> {
    version: Version,
    device: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    held: Option<Size>,
    run: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    built_by: Option<&'static str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: &'a BTreeMap<String, String>,
    on: Vec<WrittenPlace>,
    expect: WrittenExpect<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum WrittenPlace {
    Live(Place),
    Replay { trace: &'static str },
}

#[derive(Serialize)]
struct WrittenExpect<'a> {
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<i32>,
}

/// Fails now, and not after a long run, if the recording could not be kept there.
pub fn prepare(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))?;
    for path in [DEVICE, SCENARIO, TRACE].map(|name| folder.join(name)) {
        ensure!(!path.exists(), "{} exists already; give --out another folder", path.display());
        files::check_writable(&path)?;
    }
    Ok(())
}

pub fn write(
    folder: &Path,
    plan: &Plan,
    shown: &PublicCommand,
    finished: &FinishedRun,
) -> Result<()> {
    let refusal = finished.outcome.refusal.as_ref();
    let live = shown.whole.then_some(WrittenPlace::Live(Place::Gpu));
    let scenario = Scenario {
        version: Version,
        device: DEVICE,
        held: plan.target.neighbours.first().map(|neighbour| neighbour.holds),
        run: &shown.command,
        // With this, a machine that lacks the program replays the trace.
        built_by: shown.whole.then_some("the reporter"),
        env: &shown.env,
        on: live.into_iter().chain([WrittenPlace::Replay { trace: TRACE }]).collect(),
        expect: WrittenExpect {
            verdict: finished.outcome.verdict,
            call: refusal.map(|refusal| refusal.call.as_str()),
            code: refusal.map(|refusal| refusal.code),
        },
    };
    let note = if shown.whole {
        ""
    } else {
        "# The arguments were left out. With them, `on` can start with `gpu`.\n"
    };
    let scenario = note.to_owned() + &serde_saphyr::to_string(&scenario)?;
    files::write_whole(&folder.join(TRACE), File::open(&finished.trace)?)?;
    files::write_whole(&folder.join(DEVICE), plan.target.devices[0].file()?.as_bytes())?;
    files::write_whole(&folder.join(SCENARIO), scenario.as_bytes())
}
