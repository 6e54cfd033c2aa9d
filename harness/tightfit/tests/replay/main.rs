//! A replay meets the same first refusal as a live run, for seeded random programs and devices.

mod cuda;
mod limits;
mod opencl;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeSet;

use fastrand::Rng;
use support::Project;

/// Records each seed's program where it fits, then compares replays with live runs elsewhere.
/// Returns what was refused, as `call code`, and `nothing` if some run fitted.
fn compare(
    project: &Project,
    seeds: u64,
    devices: &[&str],
    program: impl Fn(&mut Rng) -> String,
) -> BTreeSet<String> {
    let mut seen = BTreeSet::new();
    for seed in 0..seeds {
        let random = &mut Rng::with_seed(seed);
        let command = program(random);
        project
            .run(&format!("--on dry --device h200 --trace it.trace -- {command}"))
            .verdict("fits");
        for device in devices {
            let (memory, held) = (random.u32(64..4096), random.u32(..2) * random.u32(..64));
            let machine = format!("--device {device} --memory {memory}MiB --held {held}MiB");
            let live = project.run(&format!("--on dry {machine} -- {command}")).json;
            let replayed =
                project.tightfit(&format!("replay it.trace --json outcome.json {machine}")).json;
            for key in ["verdict", "refusal", "peak_bytes", "headroom_bytes"] {
                assert!(live.get(key).is_some(), "seed {seed}: no {key}");
                assert_eq!(
                    replayed[key], live[key],
                    "seed {seed}: {key} with {machine} -- {command}"
                );
            }
            seen.insert(match live["refusal"]["call"].as_str() {
                Some(call) => format!("{call} {}", live["refusal"]["code"]),
                None => "nothing".into(),
            });
        }
    }
    seen
}

/// A generator that never reaches some refusal would make the comparison hollow.
#[track_caller]
fn assert_covers(seen: &BTreeSet<String>, wanted: &[&str]) {
    assert!(wanted.iter().all(|&refusal| seen.contains(refusal)), "saw only {seen:?}");
}
