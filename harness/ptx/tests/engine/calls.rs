//! Calls, the stack, and what the system does for a kernel.

use tightfit_ptx::KernelFault;

use crate::device::shape;
use crate::kernel::{error_of, expect, fault_of, run};

/// Calls `function` with `a`, and leaves its result in `r`.
fn call(function: &str) -> String {
    let prototype = if function == "A" { ", prototype" } else { "" };
    format!(
        "{{ .param .b32 argument; .param .b32 result;
        prototype: .callprototype (.param .b32 _) _ (.param .b32 _);
        st.param.b32 [argument], a;  call (result), {function}, (argument){prototype};
        ld.param.b32 r, [result]; }}"
    )
}

/// A function from `a` to `r`.
fn function(name: &str, body: &str) -> String {
    format!(
        ".func (.param .b32 out) {name}(.param .b32 in) {{
        .reg .b32 a, b, r;  .reg .b64 A;  .reg .pred p;  ld.param.b32 a, [in];
        {body}
        done: st.param.b32 [out], r;  ret; }}"
    )
}

#[test]
fn each_lane_recurses_to_its_own_depth_with_its_own_locals() {
    let body = format!(
        ".local .u32 kept;  mov.u32 r, a;  setp.lt.u32 p, a, 2;  @p bra done;
        sub.u32 a, a, 1;  {0}  st.local.u32 [kept], r;
        sub.u32 a, a, 1;  {0}  ld.local.u32 b, [kept];  add.u32 r, r, b;",
        call("fibonacci")
    );
    let kernel = format!("rem.u32 a, t, 9; {}", call("fibonacci"));
    expect(&function("fibonacci", &body), &kernel, 40, |t| {
        [0, 1, 1, 2, 3, 5, 8, 13, 21][t as usize % 9]
    });
}

#[test]
fn lanes_call_different_functions_through_a_table_and_meet_inside_them() {
    let exchange = "shfl.sync.bfly.b32 r, a, 1, 31, -1; bar.sync 0;";
    let declarations = [
        function("double", &format!("add.u32 a, a, a; {exchange} add.u32 r, r, a;")),
        function(
            "square",
            &format!(".shared .u32 own; st.shared.u32 [own], 0; mul.lo.u32 a, a, a; {exchange}"),
        ),
        ".global .u64 table[2] = {double, square};".to_owned(),
    ];
    let body = format!(
        "and.b32 a, t, 1; mad.wide.u32 A, a, 8, table; ld.u64 A, [A]; mov.u32 a, t; {}",
        call("A")
    );
    expect(&declarations.concat(), &body, 64, |t| {
        if t % 2 == 0 { (t + 1) * (t + 1) + 2 * t } else { 2 * (t - 1) }
    });
}

#[test]
fn a_parameter_has_bytes_and_an_address() {
    let pick = ".func (.param .b32 out) pick(.param .align 2 .b8 bytes[6], .param .b32 index) {
        .reg .b64 A;  .reg .b32 a, b;  ld.param.b32 a, [index];  mov.b64 A, bytes;
        mad.wide.u32 A, a, 1, A;  ld.local.u8 a, [A];  ld.param.s8 b, [bytes+5];  add.u32 a, a, b;
        st.param.b32 [out], a;  ret; }";
    let body = "{ .param .align 2 .b8 bytes[6]; .param .b32 index; .param .b32 result;
        st.param.b16 [bytes], 0x1110;  st.param.v2.b8 [bytes+2], {0x12, 0x13};
        st.param.b8 [bytes+4], 0x14;  st.param.b8 [bytes+5], -1;
        rem.u32 a, t, 5;  st.param.b32 [index], a;
        call.uni (result), pick, (bytes, index);  ld.param.b32 r, [result]; }";
    expect(pick, body, 8, |t| 0xf + t % 5);
}

#[test]
fn what_is_taken_from_the_stack_outlives_a_call() {
    let scribble = function(
        "scribble",
        ".local .u32 own[64]; st.local.u32 [own], 0; st.local.u32 [own+64], 0; mov.u32 r, 1;",
    );
    let body = format!(
        "mov.u32 d, 0;  turn: stacksave.u64 C;  mad.wide.u32 B, t, 4, 50000;  alloca.u64 A, B, 16;
        st.local.u32 [A+64], t;  {}  ld.local.u32 b, [A+64];  add.u32 r, r, b;  stackrestore.u64 C;
        add.u32 d, d, 1;  setp.lt.u32 p, d, 20;  @p bra turn;",
        call("scribble")
    );
    expect(&scribble, &body, 3, |t| t + 1);
}

#[test]
fn a_stack_that_grows_without_end_overflows() {
    let error = error_of(&function("endless", &call("endless")), &call("endless"));
    assert_eq!(
        (error.fault, &*error.place.unwrap().function),
        (KernelFault::StackOverflow, "endless")
    );
    assert_eq!(fault_of("", ".local .b8 huge[600000];"), KernelFault::StackOverflow);
    assert_eq!(
        fault_of("", "alloca.u64 A, 0x100000000; st.local.u8 [A], 1;"),
        KernelFault::StackOverflow
    );
}

#[test]
fn a_table_of_labels_sends_each_lane_its_way() {
    let body = "table: .branchtargets one, two, one;  brx.idx a, table;
        one: add.u32 r, r, 1;  two: add.u32 r, r, 10;";
    expect("", &format!("rem.u32 a, t, 3; {body}"), 32, |t| if t % 3 == 1 { 10 } else { 11 });
    assert_eq!(fault_of("", &format!("mov.u32 a, t; {body}")), KernelFault::BadCall { address: 3 });
    assert_eq!(
        fault_of("", &format!("mov.u64 A, 0; {}", call("A"))),
        KernelFault::BadCall { address: 0 }
    );
}

fn string(name: &str, text: &str) -> String {
    let bytes: Vec<_> = text.bytes().chain([0]).map(|byte| byte.to_string()).collect();
    format!(".global .b8 {name}[] = {{{}}};", bytes.join(", "))
}

/// Calls one of the system's functions, with arguments of 64 bits, and leaves its result in `A`.
fn system_call(name: &str, arguments: &[&str]) -> String {
    let (mut text, mut names) = (String::new(), Vec::new());
    for (index, argument) in arguments.iter().enumerate() {
        let ty = if name == "__assertfail" && index == 2 { "b32" } else { "b64" };
        text += &format!(".param .{ty} p{index}; st.param.{ty} [p{index}], {argument};");
        names.push(format!("p{index}"));
    }
    format!(
        "{{ {text} .param .b64 out; call (out), {name}, ({}); ld.param.b64 A, [out]; }}",
        names.join(", ")
    )
}

#[test]
fn printf_has_the_formats_of_c() {
    let cases: [(&str, &[&str], &str); 9] = [
        (
            "%d|%5d|%-5d|%05d|%+d|%.3u",
            &["s32 -1", "s32 2", "s32 3", "s32 -4", "s32 5", "s32 6"],
            "-1|    2|3    |-0004|+5|006",
        ),
        (
            "%c %lld %#x %#o %hhu %lX %%",
            &["s32 65", "s64 -9000000000", "s32 255", "s32 8", "s32 257", "s64 0xabcdef012"],
            "A -9000000000 0xff 010 1 ABCDEF012 %",
        ),
        ("%s|%.2s|%6s|%s", &["u64 word", "u64 word", "u64 word", "u64 0"], "word|wo|  word|(null)"),
        (
            "%f %.0f %08.2f %F",
            &["f64 1.5", "f64 2.5", "f64 -3.14159", "f64 0d7ff0000000000000"],
            "1.500000 2 -0003.14 INF",
        ),
        ("%e %.1E", &["f64 12345.678", "f64 1e-100"], "1.234568e+04 1.0E-100"),
        (
            "%g %g %g %g %#.3g",
            &["f64 100000.0", "f64 1e6", "f64 0.0001", "f64 0.0", "f64 1.0"],
            "100000 1e+06 0.0001 0 1.00",
        ),
        ("%a %.1a %a", &["f64 1.0", "f64 0.1", "f64 -0.75"], "0x1p+0 0x1.ap-4 -0x1.8p-1"),
        ("%*.*d|%p", &["s32 -5", "s32 2", "s32 7", "u64 4096"], "07   |0x1000"),
        ("%y 100%", &[], "%y 100%"),
    ];
    for (format, values, expected) in cases {
        let (mut body, mut offset) =
            (".local .align 8 .b8 values[64]; cvta.local.u64 B, values;".to_owned(), 0usize);
        for (ty, value) in values.iter().filter_map(|value| value.split_once(' ')) {
            let size = if ty == "s32" { 4 } else { 8 };
            offset = offset.next_multiple_of(size) + size;
            body += &format!("st.{ty} [B+{}], {value};", offset - size);
        }
        body += &(system_call("vprintf", &["format", "B"]) + "cvt.u32.u64 r, A;");
        let declarations =
            [".extern .func vprintf();", &string("format", format), &string("word", "word")];
        let ran = run(&declarations.concat(), &body, shape(1, 2));
        assert_eq!((ran.printed, ran.results[0] as usize), (expected.repeat(2), values.len()));
    }
}

#[test]
fn a_failed_assertion_says_where() {
    let declarations = [
        ".extern .func __assertfail();".to_owned(),
        string("claim", "t < 35"),
        string("file", "a.cu"),
        string("name", "void f()"),
    ];
    let body = format!(
        "setp.lt.u32 p, t, 35; @p exit; {}",
        system_call("__assertfail", &["claim", "file", "12", "name", "1"])
    );
    let line = "a.cu:12: void f(): block: [0,0,0], thread: [35,0,0] Assertion `t < 35` failed.";
    assert_eq!(fault_of(&declarations.concat(), &body), KernelFault::Assert(line.to_owned()));
}

#[test]
fn each_thread_gets_its_own_memory_from_the_heap() {
    let declarations = ".extern .func malloc(); .extern .func free();";
    let body = [
        &system_call("malloc", &["8"]),
        "st.u32 [A], t; bar.sync 0; ld.u32 r, [A];",
        &system_call("free", &["A"]),
    ];
    expect(declarations, &body.concat(), 40, |t| t);
    assert!(matches!(
        fault_of(declarations, &system_call("free", &["M"])),
        KernelFault::IllegalAddress { .. }
    ));
}
