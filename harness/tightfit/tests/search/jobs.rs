use crate::support::{Project, build_c};

const SEARCHES: [&str; 4] = [
    "matrix --on dry --device h200,t4,l4,rtx-3060,a10 --json - -- sh prover",
    "sweep --on dry --device t4 --every --json - -- sh prover",
    "fit --json - cases.yaml",
    "gate --baseline baseline.yaml --update --markdown - cases.yaml",
];

/// Runs each search on a program that first does what `script` says.
fn search_all(script: &str, jobs: u32) -> Vec<(String, bool)> {
    build_c("copes", &["-ldl"]);
    let search = |search: &str| {
        let project = Project::new();
        project.write("prover", format!("{script}\ncopes take=${{1-13000}} launch take=1\n"));
        let cases = "device: t4\non: dry\nrun: [sh, prover, '{{n}}']\neach: {n: [900, 10, 50]}\n";
        project.write("cases.yaml", cases);
        let ran = project.tightfit(&search.replacen(' ', &format!(" --jobs {jobs} "), 1));
        assert!(!ran.stdout.is_empty(), "{}", ran.stderr);
        (ran.stdout, project.path("overlapped").exists())
    };
    SEARCHES.map(search).into()
}

/// A run that finds another under way does what `second` says.
fn assert_jobs_change_nothing(second: &str) {
    // Until two have met, each run gives another a while to start.
    let meet = |tries| {
        format!(
            "mkdir busy 2> /dev/null || {{ touch overlapped; {second}; }}
            for _ in $(seq {tries}); do [ -e overlapped ] || sleep 0.02; done; rmdir busy"
        )
    };
    let [alone, together] = [(1, 1), (25, 3)].map(|(tries, jobs)| search_all(&meet(tries), jobs));
    for (search, (alone, together)) in SEARCHES.iter().zip(alone.iter().zip(&together)) {
        assert_eq!((alone.1, together.1), (false, true), "{search}");
        assert_eq!(alone.0, together.0, "{search}");
    }
}

#[test]
fn runs_overlap_only_with_several_jobs_and_the_output_is_the_same() {
    assert_jobs_change_nothing("exec copes take=${1-13000} launch take=1");
}

#[test]
fn a_program_that_will_not_run_twice_at_once_is_run_again_alone() {
    assert_jobs_change_nothing("exit 1");
    assert_jobs_change_nothing("exit 0");
}

#[test]
fn no_jobs_is_refused() {
    Project::new().tightfit("matrix --jobs 0 -- true").exits(2).says("1 or more");
}
