use std::fs;

use crate::{Gated, baselined};

#[test]
fn the_shards_together_pass_and_a_missing_one_fails() {
    let project = baselined(&[("a", "take=1"), ("b", "take=2")]);
    project.recording("results/1", "test --exact a").exits(0);
    project.recording("results/2", "test --exact b").exits(0);
    project.gate("results").exits(0).says("2 compared");
    project.gate("results/1 results/2").exits(0).says("2 compared");
    project.gate("results/1").exits(1).says("is a shard missing?");
}

#[test]
fn a_retry_cannot_hide_the_worse_result() {
    let project = baselined(&[("a", "take=100")]);
    project.scenario("a", "take=200").recording("results", "test").exits(0);
    project.scenario("a", "take=100").recording("results", "test").exits(0);
    project.gate("results").exits(1).says("+100 MiB").says("the worst of 2 results");
}

#[test]
fn a_skip_is_left_by_a_run_and_by_nextests_list_and_yields_to_a_shard_that_ran() {
    let project = baselined(&[("a", "take=1"), ("gpu", "take=1")]);
    project.recording("with-gpu", "test").exits(0);
    project.skipped_scenario("gpu");
    project.recording("run", "test").exits(0);
    project.recording("listed", "test --list --format terse --ignored").exits(0);
    for folder in ["run", "listed"] {
        project.gate(folder).exits(1).says("skipped: absent is not built");
        project.gate(&format!("{folder} with-gpu")).exits(0);
    }
}

#[test]
fn a_scenario_that_cannot_be_read_or_started_fails_the_gate() {
    let project = baselined(&[("a", "take=1")]);
    project.write("scenarios/typo.yaml", "devise: t4\n");
    project.write("scenarios/unbuilt.yaml", "device: t4\non: dry\nrun: [absent]\n");
    project.recording("results", "test").exits(101);
    project.gate("results").exits(1).says("2 failed").says("`devise`").says("cannot run `absent`");
}

#[test]
fn a_damaged_or_later_result_file_is_refused_by_name() {
    let project = baselined(&[("a", "take=1")]);
    project.recording("results", "test").exits(0);
    let file = fs::read_dir(project.path("results")).unwrap().next().unwrap().unwrap().path();
    let text = fs::read_to_string(&file).unwrap();
    fs::write(&file, &text[..text.len() / 2]).unwrap();
    project.gate("results").exits(2).says(".result.json is not a result file");
    fs::write(&file, text.replace("\"version\": 1", "\"version\": 2")).unwrap();
    project.gate("results").exits(2).says("reads version 1, not 2");
}

/// A baseline that an earlier release wrote, with a result that it left.
#[test]
fn stored_files_still_read() {
    let project = crate::Project::new();
    project.write(crate::BASELINE, include_str!("stored/baseline.yaml"));
    project.write("prove.result.json", include_str!("stored/prove.result.json"));
    project.gate("prove.result.json").exits(1).says("live 100 MiB to 300 MiB");
}
