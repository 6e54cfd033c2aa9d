//! Awkward folders. Those that need a mount are in `checks/mounts.rs`.

use std::fs;

use crate::support::with_cl;

#[test]
fn temporary_folders_may_have_spaces_and_colons() {
    let project = with_cl();
    for name in ["with space", "with:colon", "it's \"$LIB\""] {
        fs::create_dir(project.path(name)).unwrap();
        let mut command = project.command([
            "run",
            "--json=outcome.json",
            "--device=t4",
            "--on=dry",
            "--",
            "cl",
            "take=99999",
        ]);
        project
            .finish(command.env("TMPDIR", project.path(name)).output().unwrap())
            .verdict("out-of-memory");
        assert_eq!(fs::read_dir(project.path(name)).unwrap().count(), 0);
    }
}

#[test]
fn a_missing_temporary_folder_is_a_clear_error() {
    let project = with_cl();
    let mut command = project.command(["run", "--device=t4", "--on=dry", "--", "cl"]);
    project
        .finish(command.env("TMPDIR", project.path("absent")).output().unwrap())
        .exits(2)
        .says("set TMPDIR");
}

#[test]
fn a_gpu_run_inside_another_run_is_refused() {
    let inner = format!("{} run --device t4 --on gpu -- cl", env!("CARGO_BIN_EXE_tightfit"));
    with_cl()
        .run(&format!("--device t4 --on dry -- {inner}"))
        .says("inside another run")
        .says("exited with 2");
}

#[test]
fn the_runs_files_are_private_to_the_user() {
    with_cl().run("--device t4 --on dry -- sh -c 'stat -c mode=%a $TMPDIR/..'").says("mode=700");
}

#[test]
fn a_program_that_removes_the_runs_files_does_not_pass() {
    let ran = with_cl()
        .run("--device t4 --on dry -- sh -c 'cl take=1; cl take=99999; rm $TMPDIR/../journals/1'");
    ran.verdict("inconclusive");
}
