use crate::support::{MIB, Project, Ran, build_c};

const PLAIN: &str = "kernel void k(global int *a) { a[0] = 1; }";

fn run_with(device: &str, source: &str, what: &str, variables: &[(&str, &str)]) -> Ran {
    build_c("cl_limits", &["-lOpenCL", "-Wno-deprecated-declarations"]);
    let project = Project::new();
    project.write("size.h", "#define INCLUDED 32768\n");
    let line = format!(
        "run --json outcome.json --on dry --device {device} -- cl_limits {} {what}",
        shell_words::quote(source)
    );
    let mut command = project.command(shell_words::split(&line).unwrap());
    project.finish(command.envs(variables.iter().copied()).output().unwrap())
}

fn run(device: &str, source: &str, what: &str) -> Ran {
    run_with(device, source, what, &[])
}

#[test]
fn each_limit_holds_on_both_sides() {
    let constant = "kernel void k(constant int *a) {}";
    for (device, source, what, most, call, code) in [
        ("rtx-3060", PLAIN, "group", 1024, "clEnqueueNDRangeKernel", -54),
        ("rx-6800-xt", PLAIN, "group", 256, "clEnqueueNDRangeKernel", -54),
        ("rtx-3060", constant, "bytes", 65536, "clEnqueueNDRangeKernel", -5),
        ("rtx-3060", PLAIN, "width", 32768, "clCreateImage", -40),
        ("arc-a770", PLAIN, "depth", 2048, "clCreateImage", -40),
    ] {
        run(device, source, &format!("{what} {most}")).verdict("fits");
        let past = run(device, source, &format!("{what} {}", most + 1));
        past.verdict("unsupported").refused(call, code).says(&format!("allows {most}"));
    }
    let stated = "__attribute__((reqd_work_group_size(512, 1, 1))) kernel void k(global int *a) {}";
    run("rx-6800-xt", stated, "group 512").verdict("fits");
}

#[test]
fn doubles_need_a_card_that_has_them() {
    let doubles = "kernel void k(global double *a) { a[0] *= 3.0; }";
    run("rtx-3060", doubles, "once 0").verdict("fits");
    run("arc-a770", doubles, "once 0").verdict("unsupported").refused("clBuildProgram", -11);
    run("arc-a770", "kernel void k(global float *a) { a[0] *= 0.1; }", "once 0").verdict("fits");
}

fn with_table(before: &str, declaration: &str) -> String {
    format!(
        "{before}\nkernel void k(global int *a) {{ {declaration}; t[a[0]] = 1; a[1] = t[a[2]]; }}"
    )
}

#[test]
fn a_private_array_is_seen_however_it_is_spelt() {
    for (before, declaration) in [
        ("", "volatile int t[SIZE]"),
        ("enum { N = 32768 };", "volatile int t[N]"),
        ("#define KB(n) ((n) * 1024)", "volatile int t[KB(128) / sizeof(int)]"),
        ("typedef int table[32768];", "volatile table t"),
        ("#include \"size.h\"", "volatile int *p, t[1 ? (uint)INCLUDED : 4]"),
    ] {
        let ran = run("rtx-3080", &with_table(before, declaration), "once 0");
        ran.verdict("out-of-memory").says("a frame of 131072 bytes");
    }
}

#[test]
fn with_no_compiler_the_frame_is_said_to_be_unknown() {
    let ran = run_with("rtx-3080", PLAIN, "once 0", &[("TIGHTFIT_CLANG", "")]);
    assert_eq!(ran.json["notes"][0]["code"], "unknown-frame");
    assert_eq!(run("rtx-3080", PLAIN, "once 0").json["notes"], serde_json::json!([]));
}

#[test]
fn a_released_buffer_stays_while_its_command_waits_for_a_user_event() {
    run("rtx-3060", PLAIN, "passes 40").verdict("fits");
    run("rtx-3060", PLAIN, "waiting 40").verdict("out-of-memory");
}

#[test]
fn program_scope_data_is_charged() {
    let source = with_table("global char t[200 << 20];", "");
    assert_eq!(run("t4", &source, "2.0 0").number("/devices/0/at_peak/modules"), 200 * MIB);
}

#[test]
fn what_only_the_hosts_compiler_rejects_is_inconclusive() {
    let inline = r#"kernel void k(global uint *a) { asm("mov.u32 %0, %%laneid;" : "=r"(a[0])); }"#;
    run("t4", inline, "once 0").verdict("inconclusive").says("host's OpenCL compiler");
    run("t4", "kernel void k(", "once 0").verdict("failed");
}

#[test]
fn an_advertised_query_is_answered_and_another_is_named() {
    for query in (0x4036..=0x4039).chain(0x4040..=0x404b) {
        run("rx-580", PLAIN, &format!("query {query}")).verdict("fits");
    }
    run("rx-580", PLAIN, "query 20000").verdict("inconclusive").says("clGetDeviceInfo(0x4e20)");
}
