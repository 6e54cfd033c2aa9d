//! What a replay will not say, and traces that are cut short or damaged.

use std::fs;

use crate::support::{GIB, Project, with_cl};

fn recorded(flags: &str, steps: &str) -> Project {
    let project = with_cl();
    project.run(&format!("{flags} --on dry --trace it.trace -- cl {steps}"));
    project
}

fn replay(project: &Project, flags: &str) -> crate::support::Ran {
    project.tightfit(&format!("replay it.trace --json outcome.json {flags}"))
}

#[test]
fn a_recording_that_failed_never_fits() {
    let refused = recorded("--device t4", "take=20000");
    replay(&refused, "").verdict("out-of-memory").exits(1);
    replay(&refused, "--device h200").verdict("inconclusive").says("run it live").exits(125);
    replay(&recorded("--device t4", "take=1 abort"), "--device h200").verdict("failed");
    replay(&recorded("--device t4", "try take=20000"), "--device h200").verdict("inconclusive");
}

#[test]
fn it_stops_at_a_new_refusal_even_where_the_program_would_recover() {
    let ran = replay(&recorded("--device h200", "try take=20000 take=1"), "--device t4");
    ran.verdict("out-of-memory").refused("clEnqueueWriteBuffer", -4).says("replay stops");
    assert_eq!((&ran.json["ran_on"], &ran.json["recorded_on"]), (&"replay".into(), &"dry".into()));
}

#[test]
fn a_program_that_read_the_size_passes_only_on_that_size() {
    replay(&recorded("--device t4", "share=50"), "--device l4")
        .verdict("inconclusive")
        .says("might ask for more");
    let blind = replay(&recorded("--device t4", "take=50"), "--device l4");
    assert_eq!(blind.json["notes"], serde_json::json!([]));
}

#[test]
fn the_recordings_neighbour_stays_unless_another_is_given() {
    let project = recorded("--device l4 --held 10GiB", "take=8000");
    replay(&project, "--device t4").verdict("out-of-memory");
    replay(&project, "--device t4 --held 0").verdict("fits");
}

#[test]
fn a_trace_cut_anywhere_gives_what_it_has_and_never_fits() {
    let project = recorded("--device h200", "take=1024 take=9000 release=0");
    let whole = fs::read(project.path("it.trace")).unwrap();
    let peak_until = |end: usize| {
        project.write("it.trace", &whole[..end]);
        let ran = replay(&project, "--device t4");
        (ran.code != Some(2)).then(|| {
            assert_eq!(ran.verdict("inconclusive").says("truncated").json["truncated"], true);
            ran.number("/peak_bytes") / GIB
        })
    };
    let (mut seen, stride) = (Vec::new(), whole.len() / 120);
    for end in (whole.len() / 2..whole.len()).rev().step_by(stride) {
        let Some(peak) = peak_until(end) else { continue };
        // A request can be shorter than the stride, so each cut is tried where the peak changes.
        if seen.last().is_some_and(|&last| last != peak) {
            seen.extend((end + 1..end + stride).rev().filter_map(peak_until));
        }
        seen.push(peak);
    }
    seen.dedup();
    assert_eq!(seen, [9, 1, 0]);
    project.write("it.trace", &whole[..whole.len() - 1]);
    replay(&project, "--device gtx-1070").verdict("out-of-memory").says("truncated");
}

#[test]
fn a_damaged_trace_never_passes_and_never_panics() {
    let project = recorded("--device t4", "take=1024 take=9000 release=0");
    let whole = fs::read(project.path("it.trace")).unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..60 {
        let (mut damaged, at) = (whole.clone(), random.usize(..whole.len()));
        damaged[at] ^= 1 << random.u8(..8);
        project.write("it.trace", damaged);
        let ran = replay(&project, "");
        assert!(matches!(ran.code, Some(2 | 125)), "byte {at}: {}", ran.stderr);
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let project = Project::new();
    for (content, complaint) in [
        ("", "is not a trace"),
        ("device: t4\n", "is not a trace"),
        ("tightfit trace 99\n", "upgrade"),
        ("tightfit trace 1\r\n", ".gitattributes"),
    ] {
        project.write("it.trace", content);
        replay(&project, "--device t4").exits(2).says(complaint);
    }
}
