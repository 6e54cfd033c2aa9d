//! Blocks that wait for each other or for the host, and the shapes of launches.

use std::sync::atomic::Ordering::SeqCst;

use tightfit_ptx::{KernelFault, Launch};

use crate::device::{Device, shape};
use crate::kernel::{HEADER, module, run, try_run};

#[test]
fn each_thread_has_its_own_coordinates() {
    let number = |name: &str| {
        format!(
            "mad.lo.u32 n, n, %n{name}.z, %{name}.z; mad.lo.u32 n, n, %n{name}.y, %{name}.y; mad.lo.u32 n, n, %n{name}.x, %{name}.x;"
        )
    };
    let text = format!(
        "{HEADER}.entry test(.param .u64 output) {{ .reg .b32 n; .reg .b64 A; mov.u32 n, 0; {} {}
            ld.param.u64 A, [output]; mad.wide.u32 A, n, 4, A; add.u32 n, %laneid, 1; red.add.u32 [A], n; }}",
        number("ctaid"),
        number("tid"),
    );
    let mut device = Device::new(&[&text]).unwrap();
    let output = device.allocate(4 * 24 * 105);
    device
        .launch(
            "test",
            Launch { grid: [2, 3, 4], block: [5, 7, 3], ..Launch::default() },
            &[output],
        )
        .unwrap();
    assert!(
        device.download(output).into_iter().eq((0..24 * 105).map(|number| number % 105 % 32 + 1))
    );
}

/// Ten times, each block passes a count to the next, and all wait on the counter at `A`.
const RING: &str = "mov.u32 d, 0;
    turn: add.u32 a, %ctaid.x, 1;  rem.u32 a, a, %nctaid.x;  and.b32 c, d, 1;
    mad.lo.u32 a, a, 2, c;  mad.wide.u32 B, a, 4, M;  add.u32 r, r, %ctaid.x;  st.u32 [B+16], r;
    add.u32 d, d, 1;  bar.sync 0;  setp.ne.u32 p, %tid.x, 0;  @p bra met;
    atom.add.release.gpu.u32 a, [A+4], 1;  mul.lo.u32 b, d, %nctaid.x;
    spin: ld.acquire.gpu.u32 a, [A+4];  setp.lt.u32 p, a, b;  @p bra spin;
    met: bar.sync 0;  mad.lo.u32 a, %ctaid.x, 2, c;  mad.wide.u32 B, a, 4, M;  ld.u32 r, [B+16];
    setp.lt.u32 p, d, 10;  @p bra turn;";

#[test]
fn a_cooperative_grid_synchronises_on_any_number_of_threads() {
    let body = format!("mov.u32 a, %envreg2;  mov.u32 b, %envreg1;  mov.b64 A, {{a, b}};  {RING}");
    for threads in [1, 2, 4] {
        let ran = run("", &body, Launch { cooperative: true, threads, ..shape(10, 40) });
        assert_eq!(ran.results, [45; 400]);
    }
    assert_eq!(run("", "or.b32 r, %envreg1, %envreg2;", shape(1, 1)).results, [0]);
}

#[test]
fn blocks_that_would_be_resident_together_may_wait_for_each_other() {
    let ran = run("", &format!("mov.u64 A, M; {RING}"), Launch { threads: 1, ..shape(5, 32) });
    assert_eq!(ran.results, [20; 160]);
}

#[test]
fn a_kernel_that_polls_sees_what_the_host_writes() {
    let text = module("", "spin: ld.volatile.u32 r, [M]; setp.eq.u32 p, r, 0; @p bra spin;");
    let mut device = Device::new(&[&text]).unwrap();
    let (output, flag) = (device.allocate(4 * 3), device.allocate(4));
    device.flag = Some(flag);
    device.launch("test", shape(3, 1), &[output, flag]).unwrap();
    assert_eq!(device.download(output), [1; 3]);
}

#[test]
fn an_endless_kernel_can_be_stopped() {
    for body in [
        "again: bra again;",
        "again: bar.sync 0; bra again;",
        "again: table: .branchtargets again; brx.idx 0, table;",
    ] {
        let device = Device::new(&[&module("", body)]).unwrap();
        device.patience.store(0, SeqCst);
        assert_eq!(
            device.launch("test", shape(2, 1), &[0, 0]).unwrap_err().fault,
            KernelFault::Stopped
        );
    }
}

#[test]
fn a_fault_in_one_block_ends_those_that_wait_for_it() {
    let body = "setp.eq.u32 p, t, 3; @p trap; spin: ld.volatile.u32 r, [M]; bra spin;";
    let error = try_run(&[&module("", body)], Launch { threads: 2, ..shape(4, 1) }).err().unwrap();
    assert_eq!(error.to_string(), "a trap, in test, block [3, 0, 0], thread [0, 0, 0]");
}

#[test]
fn impossible_launches_are_refused() {
    let device = Device::new(&[&module("", "")]).unwrap();
    for (launch, arguments) in
        [(shape(0, 1), &[0, 0][..]), (shape(1, 1025), &[0, 0]), (shape(1, 1), &[0])]
    {
        assert!(matches!(
            device.launch("test", launch, arguments).unwrap_err().fault,
            KernelFault::BadLaunch(_)
        ));
    }
}
