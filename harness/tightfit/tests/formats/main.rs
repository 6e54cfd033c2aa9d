//! Files as each version of the stored formats wrote them. Every later release must open them
//! whole, so they are never edited: a new version gets a folder of its own.
//!
//! The traces here were recorded dry. They stand for the format, and for no real GPU.

#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use serde_json::Value;
use support::{Project, build_c, with_cl};

fn version_1() -> Project {
    build_c("cu", &["-ldl"]);
    let project = with_cl();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/version-1/.");
    assert!(
        Command::new("cp").args(["-r", stored]).arg(project.path("")).status().unwrap().success()
    );
    project
}

#[test]
fn a_device_file_keeps_every_figure() {
    let listed = version_1().tightfit("devices --json scenarios/card.device.yaml");
    let figures = &serde_json::from_str::<Value>(&listed.stdout).unwrap()[0]["figures"];
    for line in version_1().read("scenarios/card.device.yaml").lines().skip(3).take(20) {
        let (key, written) = line.split_once(": ").unwrap();
        assert_eq!(
            figures[key]["value"].to_string().trim_matches('"'),
            written.trim_matches('"'),
            "{key}"
        );
    }
    assert_eq!(figures["total"]["basis"], "measured");
}

#[test]
fn scenarios_with_every_key_meet_their_snapshots() {
    let project = version_1();
    project
        .finish(project.command(["test"]).env("CI", "true").output().unwrap())
        .exits(0)
        .says("3 passed");
}

/// Each JSON file is what the release that wrote the trace made of it.
#[test]
fn a_trace_gives_the_outcome_that_it_did() {
    let project = version_1();
    project.write("l4-3q.yaml", "{like: l4-3q, context: 112192 KiB}");
    for (replay, outcome) in [
        ("both-apis.trace", "both-apis.json"),
        ("cuda-shapes.trace", "cuda-shapes.json"),
        ("cuda-shapes.trace --device l4-3q.yaml", "cuda-shapes-on-l4-3q.json"),
        ("cuda-doubt.trace", "cuda-doubt.json"),
        ("cuda-cannot.trace", "cuda-cannot.json"),
    ] {
        let stored: Value = serde_json::from_str(&project.read(outcome)).unwrap();
        let ran = project.tightfit(&format!("replay {replay} --json outcome.json"));
        for key in [
            "verdict",
            "peak_bytes",
            "headroom_bytes",
            "refusals",
            "managed_bytes",
            "pinned_bytes",
            "devices",
            "command",
            "call_stack",
        ] {
            assert_eq!(ran.json[key], stored[key], "{outcome}: {key}");
        }
        for key in ["call", "code", "kernel", "requested_bytes", "free_bytes", "holders"] {
            assert_eq!(ran.json["refusal"][key], stored["refusal"][key], "{outcome}: {key}");
        }
    }
}

#[test]
fn a_trace_keeps_the_sentences_that_its_shims_wrote() {
    let project = version_1();
    project.tightfit("replay cuda-doubt.trace").says("cuCtxSetLimit can take device memory");
    project.tightfit("replay cuda-cannot.trace").says("calls cuIpcGetMemHandle");
}

#[test]
fn a_baseline_passes_its_scenarios_and_its_stored_results() {
    let project = version_1();
    for path in ["scenarios", "results"] {
        project
            .tightfit(&format!("gate --baseline baseline.yaml {path}"))
            .exits(0)
            .says("3 compared");
    }
}
