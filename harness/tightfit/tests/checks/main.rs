//! The command against what lies outside it: the manual, real cards' readings, awkward disks and
//! other people's programs.
//!
//! A test that needs something that this machine lacks shows as skipped, with the reason.

mod catalogue;
mod manual;
mod mounts;
mod opencl;
mod recordings;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Completion, Trial};

/// What a test needs, and a shell command that succeeds on a machine that has it.
type Need = (&'static str, &'static str);

const PYTHON: Need = ("python3", "command -v python3");
const NO_GPU: Need = ("a machine with no GPU", "! ls /dev/nvidiactl && ! ls /dev/dxg");
const MOUNTS: Need = (
    "a mount namespace of its own",
    "command -v nsenter && unshare --map-root-user --mount mount -t tmpfs none /tmp",
);
const CLINFO: Need = ("clinfo, from ci/install-tools", "command -v clinfo");
const CLPEAK: Need = ("clpeak, from ci/install-tools", "command -v clpeak");
const PYOPENCL: Need =
    ("pyopencl, from ci/install-tools", "target/tools/bin/python -c 'import pyopencl'");
/// The manual's figures are those of one version of PyTorch, so any other on the path will not do.
const PYTORCH: Need = ("the PyTorch of tools/measure/frameworks", r#"test "$MANUAL_PYTORCH""#);

macro_rules! tests {
    ($($test:path: $needs:expr,)*) => { &[$((stringify!($test), &$needs, $test)),*] };
}

type Test = (&'static str, &'static [Need], fn());

const TESTS: &[Test] = tests![
    catalogue::has_every_figure_of_the_public_readings: [],
    manual::sessions_print_what_they_show: [PYTHON, NO_GPU, MOUNTS],
    manual::pytorch_sessions_print_what_they_show: [PYTORCH],
    manual::links_lead_somewhere: [],
    manual::scripts_that_it_names_exist: [],
    manual::the_readme_lists_every_page: [],
    manual::has_each_command_and_flag_and_no_other: [],
    mounts::a_noexec_tmpdir_works: [MOUNTS],
    mounts::a_read_only_disk_is_a_clear_error: [MOUNTS],
    mounts::a_tmpdir_that_is_too_small_is_left_empty: [MOUNTS],
    mounts::a_disk_that_fills_during_the_run_is_inconclusive: [MOUNTS],
    mounts::files_stay_whole_when_their_replacements_do_not_fit: [MOUNTS],
    mounts::a_kill_for_the_hosts_memory_says_nothing_of_the_card: [MOUNTS],
    opencl::clinfo_sees_the_target: [CLINFO],
    opencl::clpeak_fits_until_a_neighbour_holds_the_card: [CLPEAK],
    opencl::pyopencl_computes_and_is_refused: [PYOPENCL],
    recordings::cuda_answers_as_the_h200_did: [PYTHON],
    recordings::opencl_answers_as_the_h200_did: [PYTHON],
];

/// A path from the root of the repository.
fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn first_lacking(needs: &[Need]) -> Option<&'static str> {
    for (what, script) in needs {
        let mut shell = Command::new("sh");
        if !shell
            .args(["-c", script])
            .current_dir(repository(""))
            .output()
            .unwrap()
            .status
            .success()
        {
            return Some(what);
        }
    }
    None
}

fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    let mut trials = Vec::new();
    for &(name, needs, test) in TESTS {
        let trial = Trial::ignorable_test(name, move || {
            if let Some(what) = first_lacking(needs) {
                return Ok(Completion::ignored_with(format!("it needs {what}")));
            }
            test();
            Ok(Completion::Completed)
        });
        // nextest learns of a skip only from the list.
        trials.push(trial.with_ignored_flag(arguments.list && first_lacking(needs).is_some()));
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}
