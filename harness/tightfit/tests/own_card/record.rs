use std::fs;

use serde_json::{Value, json};

use crate::support::Project;

fn scenario(project: &Project) -> Value {
    serde_saphyr::from_str(&project.read("report/scenario.yaml")).unwrap()
}

#[test]
fn the_drivers_refusal_is_the_result_and_replays_with_no_card() {
    let project = Project::new();
    let ran =
        project.on_mock_card(&[("MOCK_DESKTOP", "1000")], "record --out report -- cuda-take 7000");
    ran.exits(1).says("out-of-memory on mock-8gb-1").says("cause     a neighbour holds 1000 MiB");
    assert!(!ran.stderr.contains("a replay will not"), "{}", ran.stderr);
    let scenario = scenario(&project);
    assert_eq!(scenario["held"], "1000 MiB");
    assert_eq!(
        scenario["expect"],
        json!({"verdict": "out-of-memory", "call": "cuMemAlloc", "code": 2})
    );

    project.run("report/scenario.yaml").exits(0).verdict("out-of-memory").says("replay");
    let roomy = project.tightfit("replay report/run.trace --device h200 --json outcome.json");
    roomy.verdict("inconclusive");
}

#[test]
fn a_pass_replays_on_a_smaller_device() {
    let project = Project::new();
    project.on_mock_card(&[], "record --out report -- cuda-take 7000").exits(0);
    project.run("report/scenario.yaml").exits(0).verdict("fits");
    project.tightfit("explain report/run.trace").says("cuMemAlloc in main");
    project.run("report/scenario.yaml --memory 6GiB").verdict("out-of-memory");
}

#[test]
fn it_says_when_the_model_would_not_have_refused() {
    let ran = Project::new()
        .on_mock_card(&[("MOCK_HIDDEN", "1000")], "record --out report -- cuda-take 7000");
    ran.exits(1).says("the driver refused cuMemAlloc and the model refuses nothing");
    assert!(!ran.stderr.contains("  cause "), "{}", ran.stderr);
}

#[test]
fn arguments_and_variables_stay_out() {
    let project = Project::new();
    let command = "record --out report -- cuda-take 100 'echo secret-argument'";
    project.on_mock_card(&[("KEY", "secret-variable")], command).exits(0);
    let files: Vec<_> = fs::read_dir(project.path("report")).unwrap().collect();
    assert_eq!(files.len(), 3);
    for file in files {
        let content = fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains("secret"));
    }
    assert_eq!(scenario(&project)["on"], json!([{"trace": "run.trace"}]));
}

#[test]
fn asked_for_they_come_back_unchanged() {
    let project = Project::new();
    let (script, value) = ("printf '[%s]' \"$KEY\" # {{x}}: y\n", " no: 0x10\t\u{85}é\"\n\n");
    let flags = "--with-arguments --with-env KEY --with-env PLAIN";
    let command =
        format!("record --out report {flags} -- cuda-take 010 {}", shell_words::quote(script));
    project.on_mock_card(&[("KEY", value), ("PLAIN", "null")], &command).exits(0);
    assert_eq!(scenario(&project)["run"], json!(["cuda-take", "010", script]));
    assert_eq!(scenario(&project)["env"]["PLAIN"], "null");
    let ran = project.on_mock_card(&[], "run report/scenario.yaml --json outcome.json");
    assert_eq!(
        (&ran.exits(0).json["ran_on"], ran.stdout.clone()),
        (&json!("gpu"), format!("[{value}]"))
    );
}

#[test]
fn the_program_is_kept_to_the_measured_card() {
    let settings = [("CUDA_VISIBLE_DEVICES", "3,1")];
    let command = "record --out report -- cuda-take 1 'echo [$CUDA_VISIBLE_DEVICES]'";
    Project::new().on_mock_card(&settings, command).says("[3]");
}

#[test]
fn mistakes_are_caught_before_the_program_runs() {
    let project = Project::new();
    project.write("report/run.trace", "earlier");
    project.on_mock_card(&[], "record --out report -- touch ran").exits(2).says("exists already");
    project
        .on_mock_card(&[], "record --out new --with-env UNSET -- touch ran")
        .exits(2)
        .says("`UNSET`");
    project
        .on_mock_card(&[("MOCK_CARDS", "0")], "record --out new -- touch ran")
        .exits(2)
        .says("--device");
    assert_eq!(project.read("report/run.trace"), "earlier");
    assert!(!project.path("ran").exists() && !project.path("new").exists());
}
