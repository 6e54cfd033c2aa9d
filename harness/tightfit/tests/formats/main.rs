//! Files as each version of the stored formats wrote them. Every later release must open them
//! whole, so they are never edited: a new version gets a folder of its own.
//!
//! The traces here were recorded dry. They stand for the format, and for no real GPU.

#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use serde_json::Value;
use support::{Project, build_c, with_cl};

/// As commit bdcb408 wrote them.
fn version_1() -> Project {
    copy_of("version-1")
}

/// As commit 49f82cf wrote them. Only its traces have a new version.
fn version_2() -> Project {
    copy_of("version-2")
}

fn copy_of(folder: &str) -> Project {
    build_c("cu", &["-ldl"]);
    let project = with_cl();
    let stored = format!("{}/tests/formats/{folder}/.", env!("CARGO_MANIFEST_DIR"));
    assert!(
        Command::new("cp").args(["-r", &stored]).arg(project.path("")).status().unwrap().success()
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
    for (project, passed) in [(version_1(), "3 passed"), (version_2(), "2 passed")] {
        project.shell("CI=true tightfit test").exits(0).says(passed);
    }
}

/// Each JSON file is what the release that wrote the trace made of it.
#[test]
fn a_trace_gives_the_outcome_that_it_did() {
    let (first, second) = (version_1(), version_2());
    first.write("l4-3q.yaml", "{like: l4-3q, context: 112192 KiB}");
    for (project, replay, outcome) in [
        (&first, "both-apis.trace", "both-apis.json"),
        (&first, "cuda-shapes.trace", "cuda-shapes.json"),
        (&first, "cuda-shapes.trace --device l4-3q.yaml", "cuda-shapes-on-l4-3q.json"),
        (&first, "cuda-doubt.trace", "cuda-doubt.json"),
        (&first, "cuda-cannot.trace", "cuda-cannot.json"),
        (&second, "cuda-stacks.trace", "cuda-stacks.json"),
        (&second, "opencl.trace", "opencl.json"),
        (&second, "shared-name.trace", "shared-name.json"),
        (&second, "skipped-result.trace", "skipped-result.json"),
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
    version_2().tightfit("gate --baseline baseline.yaml scenarios").exits(0).says("2 compared");
}

/// `cargo insta review` reads a pending snapshot with this function, and renames it to accept it.
#[test]
fn a_changed_snapshot_waits_in_a_file_that_insta_reads() {
    let project = with_cl();
    project.write("scenarios/a.yaml", "device: t4\non: dry\nrun: [cl, take=100]\n");
    project.tightfit("test").exits(101);
    let pending = project.path("snapshots/a.snap.new");
    let read = insta::Snapshot::from_file(&pending).unwrap();
    assert!(read.as_text().unwrap().to_string().starts_with("verdict: fits"));
    std::fs::rename(pending, project.path("snapshots/a.snap")).unwrap();
    project.tightfit("test").exits(0);
}

#[test]
fn every_snapshot_is_declared_to_insta_even_if_its_case_is_skipped() {
    let project = Project::new();
    project.write("scenarios/a.yaml", "device: t4\non: dry\nrun: [./unbuilt]\nbuilt_by: make\n");
    project.shell("INSTA_SNAPSHOT_REFERENCES_FILE=list tightfit test").exits(0).says("1 ignored");
    let expected = ["a.snap", "a.replay.snap"].map(|name| project.path("snapshots").join(name));
    assert!(project.read("list").lines().map(std::path::Path::new).eq(&expected));
}
