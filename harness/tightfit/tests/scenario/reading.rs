use crate::SMALL;
use crate::support::{Project, with_cl};

#[test]
fn mistakes_get_the_file_the_line_and_a_hint() {
    let project = Project::new();
    for (text, line, hint) in [
        ("device: t4\nrun: [x]\nhled: 1GiB\n", 3, "unknown key `hled`; did you mean `held`?"),
        ("run: [x]\ndevice: gtx-1008-ti\n", 2, "did you mean `gtx-1080-ti`?"),
        ("run: [x]\ndevice:\n  memory: 1g\n  like: rtx-5008\n", 4, "did you mean `rtx-5080`?"),
        ("run: [x]\ndevice:\n  like: t4\n  memroy: 1g\n", 4, "did you mean `memory`?"),
        ("run: [x]\ndevice:\n  like: t4\n  memory: 12 GiG\n", 4, "did you mean `12 GiB`?"),
        (
            "run: [x]\ndevice:\n  - t4\n  - {like: t4, without: [pool]}\n",
            4,
            "did you mean `pools`?",
        ),
        ("device: t4\nheld: 3673\nrun: [x]\n", 2, "did you mean `3673 MiB`?"),
        ("device: t4\nheld: 20 GiB\nrun: [x]\n", 2, "has only 15360 MiB"),
        ("device: t4\nrun: [x]\non: [dyr]\n", 3, "did you mean `dry`?"),
        (
            "device: t4\nrun: [x]\nexpect:\n  verdict: out-of-memroy\n",
            4,
            "did you mean `out-of-memory`?",
        ),
        ("device: t4\nrun: []\n", 2, "the command is empty"),
        ("device: t4\nrun: [x]\ndevice: l4\n", 3, "duplicate"),
        ("version: 2\ndevice: t4\nrun: [x]\n", 1, "upgrade"),
        ("device: t4\nheld:\nrun: [x]\n", 2, "held:"),
        ("device:\n  like: t4\n  memory:\nrun: [x]\n", 3, "memory:"),
        ("device:\u{a0}t4\nrun:\u{a0}[x]\n", 1, "no-break space"),
        ("```yaml\ndevice: t4\n```\n", 1, "Markdown fence"),
        ("device: t4\nrun: echo a: b\n", 2, "put quotes"),
        ("", 1, "the file is empty"),
        ("run: [x]\n", 1, "`device` is missing"),
        ("device: t4\n", 1, "`run` is missing"),
        ("device: t4\nrun: [x, '{{pow2}}']\neach: {po2: [1]}\n", 2, "did you mean `po2`?"),
        ("run: [x]\neach:\n  device:\n    - t4\n    - rtx-5008\n", 5, "did you mean `rtx-5080`?"),
        (
            "device: t4\nrun: [x]\neach: {a: [1]}\nexcept:\n  - {when: {a: 2}, expect: {}}\n",
            5,
            "matches no combination",
        ),
        (
            "device: t4\nrun: [x]\nneighbours:\n  - {holds: 1g, device: 1}\n",
            4,
            "the last is device 0",
        ),
    ] {
        project.write("s.yaml", text);
        project.tightfit("run s.yaml").exits(2).says(&format!("s.yaml:{line}:")).says(hint);
    }
}

#[test]
fn files_as_people_save_them_give_the_same_outcome() {
    let project = with_cl();
    let clean = "version: 1\ndevice:\n  like: gtx-1070\n  without: [pools]\nheld: 1 GiB\nrun: [cl, take=8000]\non: [dry]\nexpect:\n  verdict: out-of-memory\n";
    let outcome = |content: Vec<u8>| {
        project.write("s.yaml", content);
        project.run("s.yaml").exits(0).json.clone()
    };
    let expected = outcome(clean.into());
    for saved in [
        clean.replace('\n', "\r\n").into(),
        format!("\u{feff}{clean}").into(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.replace('\n', "  \n\n").replace(": ", " :   ").into(),
        clean.to_uppercase().replace("CL, TAKE", "cl, take").into(),
        clean
            .replace("gtx-1070", "' GeForce GTX 1070 '")
            .replace("out-of-memory", "Out of memory")
            .replace("[dry]", "Dry")
            .into(),
        format!("---\n{}", clean.trim_end()).into(),
    ] {
        assert_eq!(outcome(saved), expected);
    }
}

#[test]
fn arguments_and_variables_keep_their_spelling() {
    let project = with_cl();
    project.write("a/s.yaml", format!("{SMALL}env: {{A: 1.10, B: no}}\ncwd: work\nrun: [sh, -c, 'echo $A $B $0 $1 $(ls)', 007, 1e3]\n"));
    project.write("a/work/here", "");
    project.run("a/s.yaml").says("1.10 no 007 1e3 here");
}

#[test]
fn a_scenario_cannot_hide_the_shim() {
    let project = with_cl();
    project.write(
        "s.yaml",
        format!("{SMALL}env: {{OCL_ICD_VENDORS: /etc/OpenCL/vendors}}\nrun: [cl, take=2000]\n"),
    );
    project.run("s.yaml").verdict("out-of-memory").exits(1);
}

#[test]
fn flags_override_the_file() {
    let project = with_cl();
    project.write(
        "s.yaml",
        format!("{SMALL}held: 600 MiB\nrun: [cl, take=600]\nexpect: {{verdict: out-of-memory}}\n"),
    );
    project.run("s.yaml").exits(0);
    for flags in ["--held 0", "--memory 2g", "--device l4"] {
        project
            .run(&format!("s.yaml {flags}"))
            .verdict("fits")
            .exits(1)
            .says("expected the verdict `out-of-memory`");
    }
}

#[test]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let project = Project::new();
    let laughs: String = (1..30)
        .map(|level| {
            format!("  a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9))
        })
        .collect();
    let values =
        format!("[{}]", (0..200).map(|value| value.to_string()).collect::<Vec<_>>().join(","));
    for (text, complaint) in [
        ("#".repeat(2 << 20), "larger than the limit of 1 MiB"),
        (format!("device: t4\nrun: {}", "[".repeat(100_000)), "s.yaml:2:"),
        (format!("device: t4\nrun: [x]\neach:\n  a0: &a0 [x]\n{laughs}"), "s.yaml:"),
        (
            format!("device: t4\nrun: [&a {}, {}]", "x".repeat(900_000), "*a, ".repeat(999)),
            "s.yaml:2:",
        ),
        (
            format!("device: t4\nrun: [x]\neach: {{a: {values}, b: {values}}}"),
            "at most 10000 cases",
        ),
    ] {
        project.write("s.yaml", text);
        let mut capped = std::process::Command::new("sh");
        capped
            .args([
                "-c",
                "ulimit -v 400000; exec \"$0\" run \"$1\"",
                env!("CARGO_BIN_EXE_tightfit"),
            ])
            .arg(project.path("s.yaml"));
        project.finish(capped.output().unwrap()).exits(2).says(complaint);
    }
}

#[test]
fn the_committed_schema_is_the_types() {
    let committed =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../schema/scenario.json"))
            .unwrap();
    assert!(
        Project::new().tightfit("schema").stdout == committed,
        "run `tightfit schema > schema/scenario.json`"
    );
}

#[test]
fn completions_know_the_commands() {
    Project::new().tightfit("completions bash").exits(0).says("doctor").says("--device");
}
