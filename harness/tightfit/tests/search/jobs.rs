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

#[test]
fn runs_overlap_only_with_several_jobs_and_the_output_is_the_same() {
    // Until two have met, each run gives another a while to start.
    let meet = |tries| {
        format!(
            "mkdir busy 2> /dev/null || {{ touch overlapped; exec copes take=${{1-13000}} launch take=1; }}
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
fn no_jobs_is_refused() {
    Project::new().tightfit("matrix --jobs 0 -- true").exits(2).says("1 or more");
}
