use fastrand::Rng;

use crate::support::with_cl;
use crate::{assert_covers, compare};

/// Steps for `cl` that fit on a large device.
fn program(random: &mut Rng) -> String {
    let (mut steps, mut made) = (vec!["cl".to_owned()], 0);
    // Each living object's number, with its size if a sub-buffer can be cut from it.
    let mut living: Vec<(usize, Option<u32>)> = Vec::new();
    let mut launches = 0..1;
    for _ in 0..random.usize(8..24) {
        let size = [random.u32(1..3), random.u32(3..200), random.u32(200..900)][random.usize(..3)];
        let mut make = |living: &mut Vec<_>, size| {
            living.push((made, size));
            made += 1;
        };
        let (Some(&(a, size_of_a)), Some(&(b, _))) =
            (random.choice(&living), random.choice(&living))
        else {
            make(&mut living, Some(size));
            steps.push(format!("buffer={size}"));
            continue;
        };
        steps.push(match (random.u32(..10), size_of_a) {
            (0..3, _) => {
                make(&mut living, Some(size));
                format!("{}={size}", ["buffer", "take"][random.usize(..2)])
            }
            (3, Some(whole)) => {
                make(&mut living, None);
                let offset = random.u32(..whole);
                format!("sub={a},{offset},{}", random.u32(1..=whole - offset))
            }
            (4, _) => {
                living.retain(|&(number, _)| number != a);
                format!("release={a}")
            }
            (5, _) => format!("svm={size} svm-free"),
            // Each launch compiles a kernel, which is slow, so there is one, of a few kinds.
            (6 | 7, _) if launches.next().is_some() => {
                format!("private={} launch={a},{b}", [4, 20_000][random.usize(..2)])
            }
            _ => format!("{}={a}", ["write", "fill", "map", "migrate", "read"][random.usize(..5)]),
        });
    }
    steps.join(" ")
}

#[test]
fn replay_and_live_runs_agree_on_each_vendor() {
    let devices = ["rtx-5080", "gtx-1070", "rx-6800-xt", "arc-a770"];
    let seen = compare(&with_cl(), 12, &devices, program);
    let wanted = [
        "nothing",
        "clCreateBuffer -4",
        "clCreateBuffer -61",
        "clEnqueueWriteBuffer -4",
        "clEnqueueNDRangeKernel -4",
    ];
    assert_covers(&seen, &wanted);
}
