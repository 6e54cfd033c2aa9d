use std::path::Path;
use std::process::Command;

use crate::support::{Project, Ran, build_c};

fn with_ballast(project: &Project, settings: &[(&str, &str)], rest: &str) -> Ran {
    project.write("target.yaml", "memory: 4 GiB\ndriver_use: 6 MiB");
    project.on_mock_card(
        settings,
        &format!("run --device target.yaml --ballast --json outcome.json {rest}"),
    )
}

/// 4096 MiB, less 6 for the driver, 90 held, 138 for a context and 4 that cannot be had.
#[test]
fn the_real_driver_refuses_one_page_past_the_target() {
    let project = Project::new();
    with_ballast(&project, &[], "--held 90MiB -- cuda-take 3858")
        .verdict("fits")
        .says("only the free memory is the target's");
    with_ballast(&project, &[], "--held 90MiB -- cuda-take 3859")
        .verdict("out-of-memory")
        .refused("cuMemAlloc", 2);
}

#[test]
fn a_run_that_loses_its_ballast_is_inconclusive() {
    // Only the ballast is on the card, so its file there names a process that this test started.
    let script = "pid=$(ls -S \"$MOCK_CARD\" | head -n 1 | cut -d. -f1); kill $pid; \
        until grep -q '^State:.Z' /proc/$pid/status; do sleep 0.01; done; cuda-take 1";
    let ran =
        with_ballast(&Project::new(), &[], &format!("-- sh -c {}", shell_words::quote(script)));
    ran.verdict("inconclusive").says("the process that held the ballast ended");
}

#[test]
fn it_refuses_what_it_cannot_do() {
    let project = Project::new();
    let refuses = |settings: &[_], flags: &str, text| {
        with_ballast(&project, settings, &format!("{flags} -- touch ran")).exits(2).says(text);
    };
    refuses(&[("MOCK_DESKTOP", "20")], "", "it is in use by 1 other process");
    refuses(&[], "--memory 16GiB", "it needs a larger card than the target");
    refuses(&[], "--device t4", "fills one card, and the run has 2");
    refuses(&[], "--on dry", "needs `--on gpu`");
    project.write("fault.yaml", "device: t4\nrun: [x]\nfault: {nth: 1}");
    refuses(&[], "fault.yaml", "cannot inject a fault");
    assert!(!project.path("ran").exists());
}

#[test]
fn the_check_passes_a_card_that_follows_the_rules_and_fails_one_that_does_not() {
    let project = Project::new();
    let check = |hidden: &str| {
        let mut command = Command::new(
            Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tools/gpu/check-ballast"),
        );
        project.give_mock_card(&mut command);
        command.arg(build_c("cuda-take", &["-ldl"])).arg("3000").env("MOCK_HIDDEN", hidden);
        command.env("TIGHTFIT", env!("CARGO_BIN_EXE_tightfit")).env("TMPDIR", project.path("tmp"));
        project.finish(command.output().unwrap())
    };
    check("20").exits(0).says("1% more: fits, 1% less: out-of-memory");
    check("40").exits(1).says("the model and the card disagree");
}
