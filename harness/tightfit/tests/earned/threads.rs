//! A peak that depends on the timing of threads is bounded, whatever timing the run had.

use crate::support::{MIB, Project, Ran, build_c};

fn project() -> Project {
    build_c("threads", &["-ldl"]);
    Project::new()
}

fn threads(arguments: &str) -> Ran {
    project().run(&format!("--on dry --device t4 -- threads {arguments}"))
}

#[test]
fn the_range_reaches_the_peak_of_the_worst_overlap() {
    for source in ["driver", "pool"] {
        let [apart, together] =
            ["apart", "together"].map(|it| threads(&format!("{it} {source} 1000")));
        let peak = together.verdict("fits").number("/peak_bytes");
        assert_eq!(apart.verdict("fits").number("/peak_bytes"), peak - 1000 * MIB, "{source}");
        assert!(apart.number("/range/peak_bytes/1") >= peak, "{source}");
        let worst = [&apart, &together].map(|it| it.number("/devices/0/worst_overlap/peak_bytes"));
        assert_eq!(worst[0], worst[1], "{source}");
        assert!((peak..=peak + 2 * MIB).contains(&worst[0]), "{source}: {worst:?}");
        assert_eq!(apart.json["notes"], serde_json::json!([]), "{source}");
        apart.says("the timing of its threads");
    }
}

#[test]
fn a_pass_that_other_timing_would_undo_is_marginal() {
    for source in ["driver", "pool"] {
        threads(&format!("together {source} 9000")).verdict("out-of-memory");
        let lucky = threads(&format!("apart {source} 9000"));
        lucky.verdict("fits").says("with other timing they may hold 900");
        assert_eq!(lucky.json["marginal"], true);
        let joined = threads(&format!("joined {source} 9000"));
        assert_eq!(joined.json["marginal"], false);
        assert!(joined.json["devices"][0]["worst_overlap"].is_null());
    }
}

#[test]
fn a_pool_that_its_last_user_frees_is_charged_to_each_worker() {
    build_c("counted-pool", &["-ldl"]);
    for last in ["first", "second"] {
        let ran = Project::new().run(&format!("--on dry --device t4 -- counted-pool {last} 9000"));
        assert_eq!(ran.verdict("fits").number("/devices/0/peak_live_bytes") / MIB, 9000, "{last}");
        assert_eq!(ran.number("/devices/0/worst_overlap/live_bytes") / MIB, 18000, "{last}");
        assert_eq!(ran.json["marginal"], true, "{last}");
    }
}

#[test]
fn a_worker_that_is_stopped_before_its_first_kernel_counts_as_a_whole_one() {
    let live = "/devices/0/worst_overlap/live_bytes";
    assert_eq!(
        threads("cut-short pool 1000").number(live),
        threads("together pool 1000").number(live)
    );
}

#[test]
fn the_gate_sees_growth_and_not_timing() {
    let project = project();
    let gate = |size: u32, flags: &str| {
        let run = format!("run: [threads, by-turns, pool, '{size}']");
        project.write("proofs.yaml", format!("version: 1\ndevice: t4\non: [dry]\n{run}\n"));
        project.tightfit(&format!("gate --baseline baseline.yaml proofs.yaml {flags}"))
    };
    gate(1000, "--update").exits(0);
    gate(1100, "").exits(1).says("+200 MiB");
    project.write("overlap", "");
    gate(1000, "").exits(0);
}
