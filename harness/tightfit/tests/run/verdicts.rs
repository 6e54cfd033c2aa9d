use crate::support::{GIB, build_c, with_cl};

const SMALL: &str = "--device t4 --memory 1GiB --on dry";

#[test]
fn each_verdict_has_its_exit_code() {
    let project = with_cl();
    for (command, verdict, code) in [
        ("-- cl take=100", "fits", 0),
        ("-- cl try take=2000", "recovered", 1),
        ("--allow-recovered -- cl try take=2000", "recovered", 0),
        ("-- cl take=2000", "out-of-memory", 1),
        ("-- cl try take=2000 abort", "out-of-memory", 1),
        ("-- cl take=1 local=99999 launch=0,0", "unsupported", 1),
        ("-- cl take=1 abort", "failed", 1),
        ("-- false", "failed", 1),
        ("--timeout 300ms -- sleep 100", "timeout", 1),
        ("-- true", "inconclusive", 125),
    ] {
        project.run(&format!("{SMALL} {command}")).verdict(verdict).exits(code);
    }
}

#[test]
fn the_json_has_the_contracts_fields() {
    let ran = with_cl().run(&format!("{SMALL} --held 100MiB -- cl take=100"));
    assert_eq!(
        (&ran.json["ran_on"], ran.json["refusal"].is_null(), ran.json["notes"].is_array()),
        (&"dry".into(), true, true)
    );
    let unusable = (100 << 20) + (3328 << 10) + (3 << 20);
    assert_eq!(ran.number("/peak_bytes") + ran.number("/headroom_bytes") + unusable, GIB);
}

#[test]
fn a_verdict_that_another_driver_would_change_is_marginal_either_way() {
    let project = with_cl();
    let take = |mib: u64| project.run(&format!("--device rtx-3060 --on dry -- cl take={mib}"));
    let room = (take(2).number("/headroom_bytes") >> 20) + 2;
    for (mib, verdict, marginal) in [
        (room - 600, "fits", false),
        (room - 10, "fits", true),
        (room + 10, "out-of-memory", true),
        (room + 600, "out-of-memory", false),
    ] {
        let ran = take(mib);
        assert_eq!(ran.verdict(verdict).json["marginal"], marginal, "{mib}");
        assert_eq!(ran.stderr.contains("  note  "), marginal, "{}", ran.stderr);
        let [least, most] = [0, 1].map(|end| ran.number(&format!("/range/headroom_bytes/{end}")));
        assert!(least < most && (least..=most).contains(&ran.number("/headroom_bytes")));
    }
}

#[test]
fn a_refused_child_that_dies_is_a_failure_whatever_its_wrapper_says() {
    let project = with_cl();
    for (steps, verdict) in [
        ("take=2000", "out-of-memory"),
        ("try take=2000 abort", "out-of-memory"),
        ("try take=2000", "recovered"),
    ] {
        project.run(&format!("{SMALL} -- sh -c 'cl {steps}; exit 0'")).verdict(verdict);
    }
}

#[test]
fn a_child_that_gets_round_the_shim_makes_the_run_inconclusive() {
    let escape = "env -u OCL_ICD_VENDORS $(command -v cl) take=2000 sleep=500";
    with_cl()
        .run(&format!("{SMALL} -- sh -c 'cl take=1; {escape}'"))
        .verdict("inconclusive")
        .says("cl reached a driver without the shim");
}

#[test]
fn a_cuda_program_that_falls_back_does_not_fit_another_vendors_card() {
    build_c("cuda-take", &["-ldl"]);
    let ran = with_cl().run("--device arc-a770 --on dry -- sh -c 'cuda-take 1 || echo on the CPU'");
    ran.verdict("inconclusive").says("found no CUDA device");
}

#[test]
fn bad_usage_exits_with_2_and_a_hint() {
    let project = with_cl();
    for (arguments, hint) in [
        ("--device rtx-5008 -- cl", "did you mean `rtx-5080`?"),
        ("--device t4 --memory 16GiG -- cl", "did you mean `16 GiB`?"),
        ("--device t4 --held 3673GiB -- cl", "has only 15360 MiB"),
        ("--device t4 --without pool -- cl", "pools"),
        ("--device t4 --timeout soon -- cl", "`30s`"),
        ("--device t4", "a command after `--`"),
        ("--device t4 prover", "put `--` before it"),
        ("-- cl", "--device"),
        ("--device t4 --on dry -- no-such-program", "cannot run `no-such-program`"),
        ("--device t4 --on dry --trace no/folder -- cl", "cannot write no/folder"),
    ] {
        project.run(arguments).exits(2).says(hint);
    }
}
