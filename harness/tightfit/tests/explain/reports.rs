//! The whole text of each command's report. `cargo insta review` accepts a change.

use insta::assert_snapshot;
use regex_lite::Regex;

use crate::support::Project;
use crate::with_cu;

const FAILS: &str = "cu take=2000 launch=101968 take=2000";

/// Both streams, without the line numbers that an edit of `cu.c` would move.
fn report(project: &Project, arguments: &str) -> String {
    let ran = project.tightfit(arguments);
    let text = format!("{}{}exit code: {}", ran.stderr, ran.stdout, ran.code.unwrap());
    Regex::new(r"cu\.c:\d+").unwrap().replace_all(&text, "cu.c:N").into_owned()
}

#[test]
fn one_run() {
    let project = with_cu();
    let run = |steps: &str| report(&project, &format!("run --on dry --device rtx-5080 {steps}"));
    assert_snapshot!("run_out_of_memory", run(&format!("-- {FAILS}")));
    assert_snapshot!("run_unsupported", run("--without pools -- cu pooled=100"));
    assert_snapshot!("run_fits", run("--trace t -- cu take=900 take=500 launch=4096"));
    assert_snapshot!("explain_fits", report(&project, "explain t"));
}

#[test]
fn searches() {
    let project = with_cu();
    let cards = "--on dry --device rtx-3060,rtx-5080,rtx-4090 --markdown -";
    for (name, arguments) in [
        ("fit", format!("fit --on dry --device rtx-5080 -- {FAILS}")),
        ("matrix", format!("matrix {cards} -- cu take=14000")),
        ("largest", format!("largest {cards} --vary n=10..20 -- cu take={{{{n}}}}000")),
        ("sweep", "sweep --on dry --device t4 -- cu take=100 launch=0".into()),
    ] {
        assert_snapshot!(name, report(&project, &arguments));
    }
}

#[test]
fn the_gate() {
    let project = with_cu();
    let scenario = |name: &str, size: u32| {
        let text = format!("device: t4\non: dry\nrun: [cu, take={size}]\n");
        project.write(&format!("scenarios/{name}.yaml"), text);
    };
    for name in ["same", "grows", "runs-out"] {
        scenario(name, 1000);
    }
    assert_snapshot!("gate_update", report(&project, "gate --baseline baseline.yaml --update"));
    scenario("grows", 2000);
    scenario("runs-out", 20000);
    for format in ["markdown", "junit"] {
        let arguments = format!("gate --baseline baseline.yaml --{format} -");
        assert_snapshot!(format!("gate_{format}"), report(&project, &arguments));
    }
}
