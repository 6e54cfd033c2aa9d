//! Modules, their variables, and what is lacking in them.

use tightfit_ptx::{KernelFault, LinkedProgram, Variable};

use crate::device::{Device, shape};
use crate::kernel::{HEADER, expect, fault_of, module, try_run};

#[test]
fn names_mean_the_strongest_definition_and_private_ones_stay_private() {
    let answer = |linkage, sum| {
        format!(
            "{linkage} .func (.reg .b32 r) answer() {{ ld.u32 r, [own]; add.u32 r, r, {sum}; ret; }}"
        )
    };
    let user = module(
        ".extern .func (.reg .b32 r) answer(); .extern .global .u32 common; .global .u32 own = 1;",
        "call (r), answer; ld.u32 a, [own]; ld.u32 b, [common]; add.u32 r, r, a; add.u32 r, r, b;",
    );
    let weak = format!(
        "{HEADER}.global .u32 own = 2; .weak .global .u32 common = 10; {}",
        answer(".weak", 100)
    );
    let strong = format!(
        "{HEADER}.global .u32 own = 4; .visible .global .u32 common = 20; {}",
        answer(".visible", 200)
    );
    let result = |texts: &[&str]| {
        try_run(texts, shape(1, 1)).map(|ran| ran.results[0]).map_err(|error| error.fault)
    };
    assert_eq!(result(&[&user, &weak, &weak]), Ok(113));
    assert_eq!(result(&[&weak, &user, &strong]), Ok(225));
    assert_eq!(result(&[&[&*strong, &user, &weak].concat()]), Ok(225));
    assert_eq!(result(&[&user]), Err(KernelFault::Lacking("call answer".to_owned())));
    assert!(
        matches!(result(&[&user, &strong, &strong]), Err(KernelFault::BadPtx(why)) if why.contains("twice"))
    );
}

#[test]
fn variables_are_listed_with_their_first_bytes() {
    let text = format!(
        "{HEADER}.const .align 8 .s16 rows[2][3] = {{{{1, -2}}, {{0x10 + 1}}}};
        .global .attribute(.managed) .f32 half = 0.5;
        .global .b8 large[1099511627776];
        .global .u64 pointers[] = {{generic(rows) + 2, half}};
        .global .u8 packed[3] = {{7, 0xff(generic(half)), 0xff00(generic(half))}};"
    );
    let program = LinkedProgram::link(vec![text]).unwrap();
    let rows =
        Variable { name: "rows".to_owned(), size: 12, align: 8, constant: true, managed: false };
    assert_eq!(program.variables()[0], rows);
    assert!(program.variables()[1].managed);
    assert_eq!(
        program.variables().iter().map(|it| it.size).collect::<Vec<_>>(),
        [12, 4, 1 << 40, 16, 3]
    );
    let bytes = |index| program.initial_bytes(index, &[0x100, 0x1234, 0, 0, 0]);
    assert_eq!(bytes(0), [1, 0, 0xfe, 0xff, 0, 0, 0x11, 0]);
    assert_eq!(bytes(1), 0.5f32.to_le_bytes());
    assert_eq!(bytes(2), []);
    assert_eq!(bytes(3), [0x102u64.to_le_bytes(), 0x1234u64.to_le_bytes()].concat());
    assert_eq!(bytes(4), [7, 0x34, 0x12]);
}

#[test]
fn parameters_lie_at_their_alignment() {
    let text = format!(
        "{HEADER}.entry k(.param .u8 a, .param .u64 .ptr .global .align 256 b, .param .align 32 .b8 c[40]) .maxntid 1, 1, 1 {{}}"
    );
    let program = LinkedProgram::link(vec![text]).unwrap();
    assert_eq!(program.parameters(program.kernel("k").unwrap()), [0..1, 8..16, 32..72]);
}

#[test]
fn scopes_hide_registers_and_labels() {
    let body = "mov.u32 a, 1; /* } */ // }
        { .reg .b32 a; mov.u32 a, 20; bra over; mov.u32 a, 0; over: add.u32 r, r, a; }
        { .reg.b32 %x<2>; mov.u32 %x1, 300; bra over; mov.u32 %x1, 0; over: add.u32 r, r, %x1; }
        .loc 1 2 3
        add.u32 r, r, a;";
    expect(".file 1 \"a{.cu\"\n.section .debug_str { .b8 0 }", body, 1, |_| 321);
}

#[test]
fn what_is_lacking_stops_only_a_thread_that_reaches_it() {
    for lacking in [
        "tex.2d.v4.u32.f32 {a, b, c, d}, [A, {a, b}]",
        "wmma.load.a.sync.aligned.row.m16n16k16.f16 {a, b}, [A]",
        "add.unheard.u32 r, a, b",
        "add.u32 r, a, b, c",
        "mov.u32 r, %pm0",
    ] {
        expect("", &format!("setp.gt.u32 p, t, 64; @p {lacking}; mov.u32 r, 1;"), 64, |_| 1);
        let body = format!("setp.eq.u32 p, t, 40; @p {lacking};");
        assert_eq!(fault_of("", &body), KernelFault::Lacking(format!("@p {lacking}")));
        let device = Device::new(&[&module("", &body)]).unwrap();
        assert_eq!(device.program.obstacles(), [KernelFault::Lacking(format!("@p {lacking}"))]);
    }
}
