use serde_json::{Value, json};

use crate::list;
use crate::support::{MIB, Project, Ran, build_c};

fn project() -> Project {
    build_c("results", &["-ldl"]);
    Project::new()
}

fn largest(project: &Project, arguments: &str) -> Ran {
    project.tightfit(&format!("largest --on dry --json outcome.json {arguments}"))
}

fn answers(ran: &Ran) -> Value {
    list(&ran.json, "rows").iter().map(|row| row["largest"].clone()).collect()
}

#[test]
fn each_answer_passes_with_any_driver_and_the_next_value_does_not() {
    let project = project();
    let found =
        largest(&project, "--device t4,l4,rtx-3070 --vary n=1..1000000 -- results take={{n}}");
    for row in list(&found.exits(0).json, "rows") {
        let (device, value) = (row["device"].as_str().unwrap(), row["largest"].as_u64().unwrap());
        let run =
            |value| project.run(&format!("--on dry --device {device} -- results take={value}"));
        assert_eq!(run(value).verdict("fits").json["marginal"], false);
        let next = run(value + 1);
        assert!(next.code != Some(0) || next.json["marginal"] == true, "{}", next.stderr);
        assert!(value * MIB > row["memory_bytes"].as_u64().unwrap() - 1000 * MIB);
        assert!(
            list(row, "runs").len() <= 12,
            "bisecting would take 20: {:?}",
            Vec::from_iter(list(row, "runs").iter().map(|run| &run["value"]))
        );
    }
}

#[test]
fn a_scenario_can_be_searched_and_the_answers_make_a_table_and_a_page() {
    let project = project();
    let run = "run: results take=$((1 << {{po2}}))\neach: {po2: [3, 4], device: [t4, l4]}";
    project.write("a.yaml", format!("on: dry\n{run}\n"));
    let flags = "--vary po2=10..16 --markdown a.md --html a.html";
    let found = largest(&project, &format!("a.yaml --device rtx-3070,t4,l4 {flags}"));
    assert_eq!(answers(found.exits(0).says("14: out-of-memory, needs")), json!([12, 13, 14]));
    assert!(project.read("a.md").contains("| 13 | yes | yes | yes | yes | no | no | no |"));
    assert_eq!(project.read("a.html").matches("class=\"card\"").count(), 3);
}

#[test]
fn a_case_is_named_without_the_value_that_is_searched() {
    let project = project();
    project.write(
        "a.yaml",
        "device: t4\nrun: results take={{base}} take={{n}}\neach: {base: [1, 2]}\n",
    );
    largest(&project, "a.yaml --vary n=1..2 --markdown a.md").exits(0).says("a@base=2\n");
    assert!(!project.read("a.md").contains("n=1"), "{}", project.read("a.md"));
}

#[test]
fn a_failure_below_the_answer_is_reported() {
    let project = project();
    project.write("prover", "[ $1 = 5 ] && exec results take=99000; results take=$1\n");
    let found = largest(&project, "--device t4,l4 --vary n=1..9 -- sh prover {{n}}");
    assert_eq!(answers(found.says("passing is not monotonic: t4 fails with n 5")), json!([9, 9]));
}

#[test]
fn no_answer_and_an_answer_in_doubt_are_no_pass() {
    let project = project();
    let none = largest(&project, "--device t4 --vary n=20000..30000 -- results take={{n}}");
    assert_eq!(answers(none.exits(1)), json!([null]));
    project.write("prover", "[ $1 -gt 5 ] && exec results compute sized=1; results take=$1\n");
    largest(&project, "--device t4 --vary n=1..9 -- sh prover {{n}}").exits(125).says("at least 5");
}

#[test]
fn a_bad_range_or_an_unused_name_is_refused() {
    let project = project();
    for (vary, said) in [("n=9..1", "lower number"), ("n=1-9", "like `po2"), ("m=1..9", "{{m}}")] {
        largest(&project, &format!("--device t4 --vary {vary} -- results take={{{{n}}}}"))
            .exits(2)
            .says(said);
    }
}

#[test]
fn a_size_that_comes_from_a_result_at_larger_values_only_is_no_pass() {
    let script =
        "if [ {{n}} -lt 5 ]; then results compute log; else results compute sized=4096; fi";
    let found = largest(&project(), &format!("--device t4 --vary n=1..8 -- sh -c '{script}'"));
    assert_eq!(answers(found.says("5: inconclusive")), json!([4]));
}
