//! Lanes that part, meet and wait for each other, and barriers.

use tightfit_ptx::KernelFault;

use crate::device::shape;
use crate::kernel::{expect, fault_of, run};

/// The mask of those lanes of a warp for which something holds.
fn mask(holds: impl Fn(u32) -> bool) -> u32 {
    (0..32).map(|lane| u32::from(holds(lane)) << lane).sum()
}

#[test]
fn shuffles_stay_within_their_segments() {
    for width in [32, 8] {
        let (up, other) = ((32 - width) << 8, (32 - width) << 8 | 31);
        let shuffle = |mode, b, c| {
            format!("shfl.sync.{mode}.b32 r|p, t, {b}, {c}, -1; @!p add.u32 r, r, 1000;")
        };
        expect("", &shuffle("up", 3, up), 64, |t| if t % width >= 3 { t - 3 } else { t + 1000 });
        expect("", &shuffle("down", 3, other), 64, |t| {
            if t % width + 3 < width { t + 3 } else { t + 1000 }
        });
        expect("", &shuffle("bfly", 5, other), 64, |t| t ^ 5);
        expect("", &shuffle("idx", 10, other), 64, |t| t - t % width + 10 % width);
    }
}

#[test]
fn a_lane_that_is_not_there_gives_zero_and_is_counted() {
    let ran = run("", "add.u32 a, t, 7; shfl.sync.down.b32 r, a, 1, 31, -1;", shape(3, 2));
    assert_eq!(ran.results, [8, 0, 10, 0, 12, 0]);
    assert_eq!(ran.undefined.absent_lane_reads, 3);
}

#[test]
fn votes_matches_and_reductions_see_only_their_members() {
    let halves = "setp.lt.u32 q, t, 16; selp.b32 c, 0xffff, 0xffff0000, q; rem.u32 a, t, 3; setp.lt.u32 p, t, 20;";
    let check = |code: &str, expected: &dyn Fn(u32) -> u32| {
        expect("", &format!("{halves} {code}"), 32, expected)
    };
    check("vote.sync.ballot.b32 r, !p, c;", &|t| mask(|lane| lane / 16 == t / 16 && lane >= 20));
    check("vote.sync.all.pred q, p, c; selp.b32 r, 1, 0, q;", &|t| (t < 16).into());
    check("vote.sync.any.pred q, !p, c; selp.b32 r, 1, 0, q;", &|t| (t >= 16).into());
    check("vote.sync.uni.pred q, !p, c; selp.b32 r, 1, 0, q;", &|t| (t < 16).into());
    check("match.any.sync.b32 r, a, c;", &|t| {
        mask(|lane| lane / 16 == t / 16 && lane % 3 == t % 3)
    });
    check("selp.b64 A, 0, 0x100000000, p; match.all.sync.b64 r|q, A, c;", &|t| {
        if t < 16 { 0xffff } else { 0 }
    });
    check("redux.sync.add.u32 r, t, c;", &|t| if t < 16 { 120 } else { 376 });
    check("neg.s32 b, t; redux.sync.min.s32 r, b, c;", &|t| (t | 15).wrapping_neg());
    check("elect.sync r|q, c; @q add.u32 r, r, 100;", &|t| {
        t / 16 * 16 + if t % 16 == 0 { 100 } else { 0 }
    });
    check(
        "sub.s32 b, %laneid, 5; setp.lt.s32 q, b, 0; selp.b32 b, b, 90, q; mul.lo.u32 r, b, 2;",
        &|t| if t < 5 { (2 * t).wrapping_sub(10) } else { 180 },
    );
    check("mov.u32 r, %lanemask_le;", &|t| mask(|lane| lane <= t));
}

#[test]
fn lanes_meet_again_wherever_the_text_puts_the_join() {
    let body = "and.b32 a, t, 3;
        bra turn;
        join: activemask.b32 b;  xor.b32 r, r, b;  bra out;
        turn: setp.eq.u32 p, a, 0;  @p bra join;
        sub.u32 a, a, 1;  activemask.b32 r;  bra turn;
        out:";
    expect("", body, 32, |t| if t % 4 == 0 { u32::MAX } else { !mask(|lane| lane % 4 >= t % 4) });
}

#[test]
fn lanes_exchange_values_from_different_instructions() {
    let body = "and.b32 a, t, 1;  setp.eq.u32 p, a, 1;  @p bra odd;
        add.u32 b, t, 100;  shfl.sync.bfly.b32 r, b, 1, 31, -1;  bra join;
        odd: add.u32 c, t, 200;  shfl.sync.bfly.b32 r, c, 1, 31, -1;
        join:";
    expect("", body, 32, |t| (t ^ 1) + if t % 2 == 1 { 100 } else { 200 });
}

#[test]
fn lanes_that_have_exited_are_not_waited_for() {
    let body = "setp.lt.u32 p, t, 40;  @!p exit;  vote.sync.ballot.b32 r, p, -1;  bar.sync 0;";
    expect("", body, 96, |t| {
        [u32::MAX, 0xff, 0][(t / 32 + u32::from((40..64).contains(&t))) as usize]
    });
}

#[test]
fn a_meeting_that_cannot_happen_is_counted() {
    let body = "setp.lt.u32 p, t, 4;  @p vote.sync.ballot.b32 r, p, -1;  barrier.sync 0;";
    let ran = run("", body, shape(1, 8));
    assert_eq!((ran.results[0], ran.undefined.unmet_lanes), (0xf, 1));
}

#[test]
fn lanes_of_one_warp_take_a_lock_in_turn() {
    let body = "spin: atom.cas.b32 a, [M], 0, 1;  setp.ne.u32 p, a, 0;  @p bra spin;
        ld.volatile.u32 r, [M+4];  add.u32 b, r, 1;  st.volatile.u32 [M+4], b;
        membar.gl;  atom.exch.b32 a, [M], 0;";
    let mut ran = run("", body, shape(2, 40));
    ran.results.sort_unstable();
    assert!(ran.results.into_iter().eq(0..80));
}

#[test]
fn a_lane_that_counts_while_it_spins_still_lets_the_others_run() {
    let body = "setp.eq.u32 p, t, 1;  @p bra signal;
        spin: add.u32 b, b, 1;  ld.volatile.u32 r, [M];  setp.eq.u32 p, r, 0;  @p bra spin;
        st.u32 [M+4], b;
        signal: st.volatile.u32 [M], 5;";
    expect("", body, 2, |t| 5 - 5 * t);
}

#[test]
fn barriers_order_and_reduce() {
    let body = ".shared .u32 values[100];  mov.u32 b, values;
        mad.lo.u32 a, t, 4, b;  st.shared.u32 [a], t;  setp.lt.u32 p, t, 70;
        bar.red.popc.u32 c, 0, p;
        sub.u32 a, 99, t;  mad.lo.u32 a, a, 4, b;  ld.shared.u32 r, [a];  mad.lo.u32 r, c, 100, r;
        bar.red.and.pred q, 1, p;  @q mov.u32 r, 0;
        bar.red.or.pred q, 1, 128, !p;  @!q mov.u32 r, 0;";
    expect("", body, 100, |t| 7099 - t);
}

#[test]
fn all_warps_read_after_a_barrier_before_any_writes_again() {
    let body = ".shared .u32 value;  st.shared.u32 [value], 7;  bar.sync 0;
        and.b32 a, t, 1;  setp.eq.u32 p, a, 0;  @p bra even;
        ld.shared.u32 r, [value];  mul.lo.u32 b, t, t;  st.shared.u32 [value], b;  add.u32 r, r, b;
        even: bar.sync 0;";
    expect("", body, 96, |t| t % 2 * (7 + t * t));
}

#[test]
fn a_producer_arrives_and_goes_on() {
    let body = ".shared .u32 value;  st.shared.u32 [value], 0;  bar.sync 0;
        shr.u32 a, t, 5;  setp.eq.u32 p, a, 1;  @p bra out;  setp.eq.u32 p, a, 2;  @p bra produce;
        bar.sync 1, 64;  ld.shared.u32 r, [value];  bra out;
        produce: st.shared.u32 [value], 9;  bar.arrive 1, 64;
        out: bar.sync 0;";
    expect("", body, 96, |t| if t < 32 { 9 } else { 0 });
}

#[test]
fn barriers_that_cannot_open_are_an_error() {
    assert_eq!(fault_of("", "shr.u32 a, t, 5; bar.sync a;"), KernelFault::Deadlock);
}
