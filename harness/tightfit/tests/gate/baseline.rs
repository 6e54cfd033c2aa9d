use std::fs;

use crate::support::with_cl;
use crate::{BASELINE, Gated, baselined, with_copes};

#[test]
fn only_update_makes_a_baseline_and_a_second_one_changes_nothing() {
    let project = with_cl();
    project.scenario("prove", "take=100").gate("").exits(2).says("make it with --update");
    assert!(!project.path(BASELINE).exists());
    project.gate("--update").exits(0);
    let first = project.read(BASELINE);
    assert!(first.contains("live: 100 MiB") && first.contains("ran_on: dry"), "{first}");
    project.gate("--update").exits(0);
    assert_eq!(project.read(BASELINE), first);
}

#[test]
fn update_keeps_what_people_wrote_on_both_sides_of_the_cases() {
    let project = with_cl();
    let above = "# Agreed for 2.0\r\nVersion: 1\r\ntolerance: 2.5 % # threads race\r\n";
    let below = "\r\n# Until the port is done\r\nwaivers:\r\n  - {case: x, allow: removed, reason: porting}\r\n";
    project.write(BASELINE, format!("\u{feff}{above}Cases:\r\n{below}"));
    for size in [100, 200] {
        project.scenario("prove", &format!("take={size}")).gate("--update").exits(0);
        let text = project.read(BASELINE);
        assert!(text.starts_with(above) && text.ends_with(below), "{text}");
        assert!(text.contains(&format!("live: {size} MiB\r\n")), "{text}");
    }
}

#[test]
fn update_keeps_every_byte_outside_the_cases_however_the_file_is_laid_out() {
    let project = with_cl();
    for (above, cases, below) in [
        (r#"{"version": 1, "tolerance": "50%", "#, r#""cases": {}"#, "}"),
        ("# ours\n{", "", "version: 1, # as agreed\n tolerance: 50%}\n"),
        ("  # Pasted é\n  version: 1\n  ", "cases:", "\n  # ours\n  tolerance: 50%\n"),
        ("  # Pasted\n  version: 1\n  tolerance: 50% # ours", "", ""),
        ("# ours\rversion: 1\r", "'cases': {}", "\r# ours too\rtolerance: 50%\r"),
        ("", "cases:\n# end of cases", "\n\n# ours\nversion: 1\ntolerance: 50%\n"),
        (
            "version: 1\ntolerance: 50%\nwaivers:\n- case: x\n  allow: removed\n  reason: |\n    cases: y\n# ours\n",
            "",
            "",
        ),
    ] {
        project.write(BASELINE, [above, cases, below].concat());
        for size in [90, 100] {
            project.scenario("prove", &format!("take={size}")).gate("--update").exits(0);
        }
        let text = project.read(BASELINE);
        assert!(text.starts_with(above) && text.ends_with(below), "{text}");
        assert!(!text.contains("90 MiB") && text.matches("# end of").count() < 2, "{text}");
        project.scenario("prove", "take=140").gate("").exits(0);
    }
}

#[test]
fn update_drops_a_removed_case_and_keeps_one_that_gave_no_figures() {
    let project =
        baselined(&[("a", "take=1"), ("broken", "take=3"), ("gone", "take=5"), ("gpu", "take=7")]);
    fs::remove_file(project.path("scenarios/gone.yaml")).unwrap();
    project.scenario("broken", "take=9 abort").skipped_scenario("gpu");
    project.gate("--update --prune").exits(0).says("dropped \"gone\"").says("2 failed");
    let text = project.read(BASELINE);
    let live: Vec<&str> =
        text.lines().filter_map(|line| line.trim().strip_prefix("live: ")).collect();
    assert_eq!(live, ["1 MiB", "3 MiB", "7 MiB"]);
    project.gate("--update scenarios/gpu.yaml").exits(1).says("was not written");
    assert_eq!(project.read(BASELINE), text);
}

#[test]
fn a_fault_in_the_baseline_is_located_and_the_file_is_left_alone() {
    let project = with_cl();
    project.scenario("prove", "take=1");
    for (text, message) in [
        ("version: 1\ntolerence: 1%\n", "baseline.yaml:2:1: unknown key `tolerence`"),
        ("version: 1\ntolerance: 0.05\n", "write a share like `2%`"),
        ("version: 1\ntolerance: -1%\n", "from 0% to 100%"),
        ("version: 2\n", "reads version 1, not 2"),
        ("version: 1\nwaivers: [{case: a, allow: skipped}]\n", "`reason` is missing"),
        ("version: 1\nwaivers: [{case: a, allow: error, reason: b}]\n", "unknown value `error`"),
        ("version: 1\ntolerance: 1%\ntolerance: 9%\n", "baseline.yaml:3:"),
    ] {
        project.write(BASELINE, text);
        project.gate("--update").exits(2).says(message);
        assert_eq!(project.read(BASELINE), text);
    }
    project.gate("--junit ./baseline.yaml").exits(2).says("is the baseline");
}

#[test]
fn a_baseline_among_the_scenarios_is_not_taken_for_one() {
    let project = with_cl();
    project.scenario("prove", "take=1");
    project.tightfit("gate --baseline scenarios/baseline.yaml --update").exits(0);
    project.tightfit("gate --baseline scenarios/baseline.yaml").exits(0).says("1 compared");
}

#[test]
fn update_lists_its_changes_and_records_only_a_failure_that_is_expected_or_waived() {
    let project = with_copes();
    project.copes("a", "take=100").copes("b", "take=100").copes("same", "take=1");
    project.gate("--update").exits(0).says("added \"a\": fits");
    let ran = project.copes("a", "take=300").copes("b", "take=99000").gate("--update");
    ran.exits(1).says("changed \"a\": reserved ").says("live 100 MiB to 300 MiB (+200 MiB)");
    ran.says("did not record \"b\": it is `out-of-memory`, and `fits` is expected");
    assert!(!ran.stdout.contains("\"same\"") && !project.read(BASELINE).contains("out-of-memory"));
    let waiver = "{case: \"b\", allow: verdict, reason: WHY}";
    project.gate("").exits(1).says(waiver);
    project.edit_baseline("waivers: []", &format!("waivers: [{waiver}]"));
    project.gate("--update").exits(0).says("changed \"b\": `fits` became `out-of-memory`");
}

#[test]
fn a_baseline_that_is_cut_at_any_line_does_not_pass() {
    let project = with_copes();
    project.copes("a", "take=1").copes("b", "take=1").gate("--update").exits(0);
    project.recording("results", "test");
    project.gate("results").exits(0);
    let whole = project.read(BASELINE);
    for (end, _) in whole.trim_end().match_indices('\n') {
        project.write(BASELINE, &whole[..=end]);
        assert_ne!(project.gate("results").code, Some(0), "{}", &whole[..=end]);
    }
    project.gate("--update results").exits(2).says("is cut off");
    // Deleting a case by hand is no cut.
    let (a, b) = (whole.find("  a:").unwrap(), whole.find("  b:").unwrap());
    project.write(BASELINE, [&whole[..a], &whole[b..]].concat());
    project.gate("results").exits(0).says("1 new");
}

#[test]
fn an_edit_made_during_an_update_is_kept() {
    let project = with_copes();
    project.copes("a", "take=1").gate("--update").exits(0);
    let edit = "take=2; sed -i 's/floor:.0/floor:\\x20512/' ../baseline.yaml";
    project.copes("a", edit).gate("--update --keep-writes .").exits(0);
    let text = project.read(BASELINE);
    assert!(text.contains("floor: 512 MiB") && text.contains("live: 2 MiB"), "{text}");
}

#[test]
fn the_mark_that_ends_a_document_stays_last() {
    let project = with_copes();
    project.write(BASELINE, "# ours\nversion: 1\n...\n");
    project.copes("a", "take=1").gate("--update").exits(0);
    let text = project.read(BASELINE);
    assert!(text.starts_with("# ours\n") && text.ends_with("\n...\n"), "{text}");
}
