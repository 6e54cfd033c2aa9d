//! The gate on two real releases: bellperson 0.9.2 meets its own baseline, and 0.12.3 does not.

use std::env;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Failed, Trial};

/// The exit code and the report, with this program as `bellperson`.
fn gate(program: &str) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    symlink(program, folder.path().join("bellperson")).unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .arg0("tightfit")
        .args(["gate", "--baseline", "baseline.yaml", "scenarios"])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/releases"))
        .env("PATH", format!("{}:{}", folder.path().display(), env::var("PATH").unwrap()))
        .env("POCL_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/pocl"))
        // The prover reads gigabytes of blank inputs, which takes far fewer faults in huge pages.
        .env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn the_old_release_meets_its_baseline() -> Result<(), Failed> {
    let (code, report) = gate(env!("CARGO_BIN_EXE_bellperson-0-9"));
    assert_eq!(code, Some(0), "{report}");
    Ok(())
}

fn the_new_release_fails_in_the_multiexp_alone() -> Result<(), Failed> {
    let (code, report) = gate(env!("CARGO_BIN_EXE_bellperson-0-12"));
    assert_eq!(code, Some(1), "{report}");
    let has_line =
        |first, second| report.lines().any(|line| line.contains(first) && line.contains(second));
    assert!(has_line("ok  ", "bellperson@step=fft"), "{report}");
    assert!(has_line("FAILED", "bellperson@step=multiexp"), "{report}");
    assert!(has_line("buffers: ", "multiexp"), "{report}");
    Ok(())
}

fn main() -> ExitCode {
    // Cargo builds no other package's program for a test, so this one also serves as the command.
    if env::args_os().next().is_some_and(|name| name == "tightfit") {
        return tightfit::command_line();
    }
    let trials = vec![
        Trial::test("the_old_release_meets_its_baseline", the_old_release_meets_its_baseline),
        Trial::test(
            "the_new_release_fails_in_the_multiexp_alone",
            the_new_release_fails_in_the_multiexp_alone,
        ),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
