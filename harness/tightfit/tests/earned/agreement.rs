//! For generated programs and cards, every way to ask gives one answer.

use crate::project;

#[test]
fn live_replay_matrix_and_fit_agree_and_less_memory_never_helps() {
    let mut random = fastrand::Rng::with_seed(12);
    let mut verdicts = std::collections::BTreeSet::new();
    for _ in 0..8 {
        let step = |random: &mut fastrand::Rng| match random.u8(..6) {
            0 => format!("alias {}", random.u32(..60_000)),
            1 => format!("rows {}", random.u32(1..4_000_000)),
            2 => format!("target {}", [60, 86, 90][random.usize(..3)]),
            _ => format!("take {}", random.u32(1..6000)),
        };
        let steps: Vec<_> = (0..random.usize(2..6)).map(|_| step(&mut random)).collect();
        let (project, program) = (project(), format!("-- limits {}", steps.join(" ")));
        let card = ["t4", "rtx-3060", "rtx-2080-super", "rtx-3080"][random.usize(..4)];
        let ask =
            |command: &str| project.tightfit(&format!("{command} --json outcome.json {program}"));
        ask("run --on dry --device h200 --trace t").verdict("fits");
        let least = ask(&format!("fit --on dry --device {card}")).json["minimum_bytes"].as_u64();
        let mut has_failed = false;
        for memory in [16u64, 9, 4].map(|gib| gib << 30) {
            let target = format!("--device {card} --memory {memory}B");
            let live = ask(&format!("run --on dry {target}")).json["verdict"].clone();
            let replayed = project.tightfit(&format!("replay t {target} --json outcome.json"));
            assert_eq!(replayed.json["verdict"], live, "{target} {program}");
            assert_eq!(ask(&format!("matrix --on dry {target}")).json["rows"][0]["verdict"], live);
            assert_eq!(
                least.is_some_and(|least| least <= memory),
                live == "fits",
                "{target} {program}"
            );
            assert!(!has_failed || live != "fits", "{target} {program}");
            has_failed |= live != "fits";
            verdicts.insert(live.to_string());
        }
    }
    assert_eq!(verdicts.len(), 3, "the cases press on every limit: {verdicts:?}");
}
