//! Our CLUE finds the right clusters, and its committed PTX is current.

use std::process::{Command, ExitCode, Stdio};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

const CLUE: &str = env!("CARGO_BIN_EXE_clue-opencl");
const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clue");
/// CLUEstering is under the GPL, so it is only a tool, which `ci/install-tools` installs.
const PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools/bin/python");

fn stdout_of(command: &mut Command) -> String {
    let output = command.current_dir(SOURCES).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn finds_the_known_clusters_in_fresh_and_in_reused_buffers() -> Result<(), Failed> {
    let stdout = stdout_of(&mut Command::new(CLUE));
    let events: Vec<_> = stdout.lines().collect();
    // CLUEstering 1.4.0 gives these answers. Event 5 is the first in a cached buffer.
    assert_eq!(events[0], "event 1: 16 clusters, 331 outliers");
    assert_eq!(events[4], "event 5: 16 clusters, 338 outliers");
    Ok(())
}

fn has_cluestering() -> bool {
    let imported = Command::new(PYTHON).args(["-c", "import CLUEsteringCPP"]).output();
    imported.is_ok_and(|output| output.status.success())
}

fn groups_each_point_as_cluestering_does() -> Result<Completion, Failed> {
    if !has_cluestering() {
        return Ok(Completion::ignored_with("it needs CLUEstering, from ci/install-tools"));
    }
    let mut clue =
        Command::new(CLUE).args(["--events", "16", "--points"]).stdout(Stdio::piped()).spawn()?;
    let points = clue.stdout.take().unwrap();
    let compared = stdout_of(Command::new(PYTHON).arg("compare.py").stdin(points));
    assert!(clue.wait()?.success());
    assert_eq!(compared.matches("both find").count(), 16);
    Ok(Completion::Completed)
}

fn the_ptx_was_made_from_the_present_source() -> Result<(), Failed> {
    let sum = stdout_of(Command::new("sha256sum").arg("clue.cl"));
    assert!(
        include_str!("../clue/clue.ptx").contains(&sum),
        "clue.cl has changed: run `tools/build-cuda-workloads clue-ptx`"
    );
    Ok(())
}

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let trials = vec![
        Trial::test(
            "finds_the_known_clusters_in_fresh_and_in_reused_buffers",
            finds_the_known_clusters_in_fresh_and_in_reused_buffers,
        ),
        // nextest learns of a skip only from the list.
        Trial::ignorable_test(
            "groups_each_point_as_cluestering_does",
            groups_each_point_as_cluestering_does,
        )
        .with_ignored_flag(arguments.list && !has_cluestering()),
        Trial::test(
            "the_ptx_was_made_from_the_present_source",
            the_ptx_was_made_from_the_present_source,
        ),
    ];
    libtest_mimic::run(&arguments, trials).exit_code()
}
