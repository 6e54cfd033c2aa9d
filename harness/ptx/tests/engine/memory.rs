//! Loads, stores and atomics in each space, and the checks on their addresses.

use tightfit_ptx::{KernelFault, Launch, StateSpace};

use crate::device::{Device, shape};
use crate::kernel::{WIDTHS, error_of, expect, fault_of, module, run};

const ARRAYS: &str = ".shared .align 16 .b8 shared[1024]; .local .align 16 .b8 local[1024];";

/// Each puts the generic address of 1,024 bytes in `A`.
const BASES: [&str; 3] =
    ["mov.u64 A, M;", "cvta.shared.u64 A, shared;", "cvta.local.u64 A, local;"];

#[test]
fn every_size_and_pattern_reads_what_was_written() {
    // Each moves `{a, b, c, d}`, or as much as fits, and gives what it read last.
    let forms = [
        (1, "u8", "d"),
        (2, "u16", "d"),
        (4, "u32", "d"),
        (8, "v2.u32", "{a, d}"),
        (16, "v4.u32", "{a, b, c, d}"),
    ];
    let places = ["mov.u32 a, t;", "mul.lo.u32 a, t, 13; and.b32 a, a, 63;"];
    for (base, (size, ty, registers)) in
        BASES.iter().flat_map(|base| forms.map(|form| (base, form)))
    {
        for place in places {
            let body = format!(
                "{ARRAYS} {base} {place}
                mad.wide.u32 A, a, {size}, A;
                add.u32 d, t, 100;
                st.{ty} [A], {registers};
                and.b32 a, t, 1;  setp.eq.u32 p, a, 1;  add.u32 d, t, 150;
                @p st.{ty} [A], {registers};
                bar.sync 0;
                ld.{ty} {registers}, [A];
                mov.u32 r, d;"
            );
            expect("", &body, 40, |t| t + 100 + 50 * (t % 2));
        }
    }
}

#[test]
fn members_of_a_structure_need_only_their_own_alignment() {
    for base in BASES {
        let body = format!(
            "{ARRAYS} {base} mad.wide.u32 A, t, 20, A;
            st.u32 [A+8], 2;  st.u32 [A+4], t;  st.u32 [A+12], 3;  st.u32 [A+16], 4;
            ld.u32 a, [A+4];  st.u32 [A+8], 5;  ld.u32 b, [A+8];  ld.u32 d, [A+16];  ld.u32 c, [A+12];
            mad.lo.u32 r, a, 10, b;  mad.lo.u32 r, r, 10, c;  mad.lo.u32 r, r, 10, d;"
        );
        expect("", &body, 40, |t| 1000 * t + 534);
    }
    let fault = fault_of(
        "",
        &format!("{ARRAYS} ld.shared.u32 a, [shared+1020]; ld.shared.u32 b, [shared+1024];"),
    );
    assert_eq!(
        fault,
        KernelFault::IllegalAddress { space: StateSpace::Shared, address: 1024, write: false }
    );
}

#[test]
fn three_members_are_read_up_to_the_very_end_of_their_space() {
    for offsets in [[0, 4, 8], [8, 0, 4], [12, 0, 4], [0, 8, 12], [12, 8, 0]] {
        let [x, y, z] = offsets;
        let size = x.max(y).max(z) + 4;
        let body = format!(
            ".shared .align 16 .b8 shared[1024]; cvta.shared.u64 A, shared;
            mad.wide.s32 A, t, -{size}, A;  add.u64 A, A, {};
            st.u32 [A+{x}], t;  st.u32 [A+{y}], 100;  st.u32 [A+{z}], 7;  bar.sync 0;
            ld.u32 a, [A+{x}];  ld.u32 b, [A+{y}];  ld.u32 c, [A+{z}];
            mad.lo.u32 r, a, b, c;",
            1024 - size
        );
        expect("", &body, 40, |t| t * 100 + 7);
    }
}

#[test]
fn a_kernel_may_overrun_a_small_array_within_the_stack_that_a_card_gives_it() {
    let overrun = |by: u32| {
        format!(".local .u32 small[4]; st.local.u32 [small+{by}], t; ld.local.u32 r, [small+{by}];")
    };
    expect("", &overrun(1020), 40, |t| t);
    assert!(matches!(fault_of("", &overrun(1024)), KernelFault::IllegalAddress { .. }));
}

#[test]
fn a_store_by_some_lanes_leaves_its_neighbours() {
    let body =
        "st.local.u32 [local+4], 0x11223344;  setp.lt.u32 p, t, 7;  @p st.local.u8 [local+6], 0xff;
        ld.local.u32 a, [local+4];  ld.local.s8 b, [local+6];  xor.b32 r, a, b;";
    expect("", &format!("{ARRAYS} {body}"), 33, |t| if t < 7 { !0x11ff_3344 } else { 0x1122_3366 });
}

#[test]
fn lanes_may_point_into_different_spaces() {
    let body = "mov.u64 A, M;  rem.u32 a, t, 3;
        setp.eq.u32 p, a, 1;  @p cvta.shared.u64 A, shared;
        setp.eq.u32 p, a, 2;  @p cvta.local.u64 A, local;
        mad.wide.u32 A, t, 4, A;  st.u32 [A], t;  ld.u32 r, [A];
        isspacep.shared p, A;  @p add.u32 r, r, 100;
        isspacep.local p, A;  @p add.u32 r, r, 200;";
    expect("", &format!("{ARRAYS} {body}"), 32, |t| t + 100 * (t % 3));
}

#[test]
fn constant_memory_is_told_from_global() {
    let body = "mov.u64 A, constant;  mad.wide.u32 A, t, 4, A;
        isspacep.const p, A;  @p add.u32 r, r, 1;  isspacep.global p, A;  @p add.u32 r, r, 10;";
    expect(".const .u32 constant[2];", body, 3, |t| if t < 2 { 1 } else { 10 });
}

#[test]
fn a_pointer_may_lie_before_its_array() {
    let body = "mov.u32 a, shared;  sub.u32 a, a, 4096;  mad.lo.u32 a, t, 4, a;  st.shared.u32 [a+4096], t;
        cvta.shared.u64 A, shared;  mad.wide.u32 A, t, 4, A;  mad.wide.s32 A, %ntid.x, -128, A;
        ld.u32 r, [A+4096];";
    expect("", &format!("{ARRAYS} {body}"), 32, |t| t);
}

#[test]
fn one_lane_past_the_end_is_found_and_writes_nothing_there() {
    for (base, space, size) in [
        (BASES[0], StateSpace::Global, 4096),
        (BASES[1], StateSpace::Shared, 1024),
        (BASES[2], StateSpace::Local, 1024),
    ] {
        for (access, write) in [
            ("ld.u32 r, [A];", false),
            ("st.u32 [A], t;", true),
            ("ld.v2.u32 {a, r}, [A+-4];", false),
        ] {
            for stride in [4, 8].into_iter().filter(|&stride| stride == 8 || !access.contains("v2"))
            {
                // Thread 63 is the first outside.
                let start = size - 63 * stride + if access.contains("v2") { 4 } else { 0 };
                let body = format!(
                    "{ARRAYS} {base} mad.wide.u32 A, t, {stride}, A; add.u64 A, A, {start}; {access}"
                );
                let error = error_of("", &body);
                let KernelFault::IllegalAddress { address, .. } = error.fault else {
                    panic!("{error}")
                };
                assert_eq!(error.fault, KernelFault::IllegalAddress { space, address, write });
                assert!(if space == StateSpace::Global {
                    address % 256 == 0
                } else {
                    address == size
                });
                assert_eq!(error.place.unwrap().thread, [63, 0, 0]);
            }
        }
    }
}

#[test]
fn wild_addresses_are_illegal() {
    let illegal = |space, address, write| KernelFault::IllegalAddress { space, address, write };
    assert_eq!(fault_of("", "ld.u32 r, [0];"), illegal(StateSpace::Global, 0, false));
    assert_eq!(
        fault_of("", "atom.add.u32 r, [-4], 1;"),
        illegal(StateSpace::Global, u64::MAX - 3, true)
    );
    assert_eq!(fault_of("", "ld.shared.u32 r, [0];"), illegal(StateSpace::Shared, 0, false));
    assert_eq!(
        fault_of("", "ld.param.u32 r, [memory+8];"),
        illegal(StateSpace::Parameter, 16, false)
    );
    assert_eq!(fault_of("", "st.param.u32 [memory], 1;"), illegal(StateSpace::Parameter, 8, true));
    let own = 0u32;
    let own_address = &raw const own as u64;
    assert_eq!(
        fault_of("", &format!("st.u32 [{own_address}], 1;")),
        illegal(StateSpace::Global, own_address, true)
    );
    for body in [
        "ld.u32 r, [M+-4];",
        "st.u32 [constant], 1;",
        "ld.const.u32 r, [constant+8];",
        "cvta.shared.u64 A, shared; ld.global.u32 r, [A];",
        // Only the upper word of one lane is wrong.
        "setp.eq.u32 p, t, 9; @p add.u64 M, M, 0x100000000; ld.u32 r, [M];",
        // Only the lower word is, by so much that the distance from the others wraps around.
        "setp.eq.u32 p, t, 9; @p or.b64 M, M, 0xfffffffc; ld.u32 r, [M+1024];",
    ] {
        let fault = fault_of(".const .u32 constant[2];", &format!("{ARRAYS} {body}"));
        assert!(
            matches!(fault, KernelFault::IllegalAddress { space: StateSpace::Global, .. }),
            "{body}: {fault}"
        );
    }
}

#[test]
fn misaligned_addresses_are_refused() {
    for (base, wanted) in
        BASES.into_iter().zip([StateSpace::Global, StateSpace::Shared, StateSpace::Local])
    {
        for access in ["ld.u32 r, [A+2];", "mad.wide.u32 A, t, 8, A; st.v4.u32 [A], {t, t, t, t};"]
        {
            let fault = fault_of("", &format!("{ARRAYS} {base} {access}"));
            assert!(
                matches!(fault, KernelFault::Misaligned { space, .. } if space == wanted),
                "{fault}"
            );
        }
    }
}

#[test]
fn dynamic_shared_memory_follows_the_static_up_to_a_whole_unit() {
    let body = ".shared .u32 fixed; st.shared.u32 [fixed], 7; st.shared.u32 [dynamic+240], 9;
        ld.shared.u32 a, [fixed]; ld.shared.u32 b, [dynamic+240]; mad.lo.u32 r, a, b, %dynamic_smem_size;";
    let text = module(".extern .shared .align 16 .b8 dynamic[];", body);
    let with =
        |dynamic_shared| crate::kernel::try_run(&[&text], Launch { dynamic_shared, ..shape(1, 1) });
    assert_eq!(with(244).unwrap().results, [307]);
    assert!(matches!(
        with(240).err().unwrap().fault,
        KernelFault::IllegalAddress { space: StateSpace::Shared, .. }
    ));
}

#[test]
fn constant_memory_is_read_again_at_each_launch() {
    let text = module(
        ".const .align 8 .u32 table[2] = {3, 4};",
        "ld.const.v2.u32 {a, b}, [table]; add.u32 r, a, b;",
    );
    let mut device = Device::new(&[&text]).unwrap();
    let output = device.allocate(4);
    for (first, sum) in [(3, 7), (10, 14)] {
        device.write_bytes(device.variables[0], &[first]);
        device.launch("test", shape(1, 1), &[output, 0]).unwrap();
        assert_eq!(device.download(output), [sum]);
    }
}

#[test]
fn atomics_lose_nothing_between_threads_of_the_host() {
    let body = "atom.add.u32 r, [M], 1;  red.global.max.s32 [M+4], t;  atom.inc.u32 a, [M+8], 99;
        atom.add.f32 a, [M+12], 0.5;  red.add.u64 [M+16], 0x80000000;  atom.dec.u32 a, [M+24], 99;
        again: ld.volatile.u32 a, [M+28]; add.u32 b, a, 2; atom.cas.b32 b, [M+28], a, b;
        setp.ne.u32 p, a, b; @p bra again;";
    for vector_bits in WIDTHS {
        let mut ran = run("", body, Launch { threads: 3, vector_bits, ..shape(32, 32) });
        assert_eq!(ran.memory[..8], [1024, 1023, 24, 512f32.to_bits(), 0, 512, 76, 2048]);
        ran.results.sort_unstable();
        assert!(ran.results.into_iter().eq(0..1024));
    }
}

#[test]
fn atomics_in_shared_memory_take_turns() {
    let body = "st.shared.v2.u32 [shared], {0, 0};  bar.sync 0;  and.b32 a, t, 1;  mad.lo.u32 a, a, 4, shared;
        atom.shared.add.u32 r, [a], 2;  bar.sync 0;  atom.shared.max.u32 b, [a], t;  add.u32 r, r, b;";
    expect("", &format!("{ARRAYS} {body}"), 40, |t| t / 2 * 2 + 40);
    assert!(matches!(
        fault_of("", &format!("{ARRAYS} red.shared.add.u32 [shared+1024], 1;")),
        KernelFault::IllegalAddress { .. }
    ));
}

#[test]
fn asynchronous_copies_arrive() {
    let body = ".shared .align 8 .b64 barrier;
        mad.wide.u32 A, t, 8, M;  add.u32 b, t, 1;  st.v2.u32 [A], {b, b};
        mov.u32 a, shared;  mad.lo.u32 a, t, 8, a;  and.b32 c, t, 4;  add.u32 c, c, 4;
        cp.async.ca.shared.global [a], [A], 8, c;  cp.async.wait_all;  ld.shared.u32 r, [a+4];
        setp.eq.u32 p, t, 63;  @p mbarrier.init.shared.b64 [barrier], 1;  bar.sync 0;
        @p mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 16;
        @p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [shared+512], [M+16], 16, [barrier];
        wait: mbarrier.try_wait.parity.shared.b64 q, [barrier], 0;  @!q bra wait;
        ld.shared.u32 b, [shared+524];  mad.lo.u32 r, b, 1000, r;";
    expect("", &format!("{ARRAYS} {body}"), 64, |t| 4000 + if t & 4 == 0 { 0 } else { t + 1 });
}
