use fastrand::Rng;

use crate::support::{Project, build_c};
use crate::{assert_covers, compare};

/// Steps for `requests` that fit on a large device.
fn program(random: &mut Rng) -> String {
    let (mut steps, mut living, mut made) = (vec!["requests".to_owned()], Vec::new(), 0..);
    for _ in 0..random.usize(8..40) {
        let kib = [random.u32(1..2048), random.u32(2048..100_000), random.u32(100_000..900_000)];
        let kib = kib[random.usize(..3)];
        let kind = random.u32(..20);
        living.extend((kind < 10).then(|| made.next()).flatten());
        steps.push(match kind {
            0..4 => format!("alloc={kib}"),
            4..8 => format!("pooled={kib}"),
            8 => format!("managed={kib}"),
            9 => format!("physical={}", kib.next_multiple_of(2048)),
            10..15 if !living.is_empty() => {
                format!("free={}", living.swap_remove(random.usize(..living.len())))
            }
            15 | 16 => format!("launch={},{}", random.u32(16..16_000), kib / 8),
            17 => format!("stack={}", random.u32(16..8000)),
            _ => ["sync", "stream"][random.usize(..2)].into(),
        });
    }
    steps.join(" ")
}

#[test]
fn replay_and_live_runs_agree_on_each_architecture() {
    build_c("requests", &["-ldl"]);
    let devices = ["rtx-5080", "gtx-1070", "a100-mig-1g.5gb", "h100l-1-12c"];
    let seen = compare(&Project::new(), 20, &devices, program);
    let wanted =
        ["nothing", "cuMemAlloc 2", "cuMemAllocAsync 2", "cuMemAllocAsync 801", "cuLaunchKernel 2"];
    assert_covers(&seen, &wanted);
}
