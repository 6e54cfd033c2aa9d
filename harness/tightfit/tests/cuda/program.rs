//! Builds the programs, and runs one of their cases.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use crate::support::mock_card::mock_driver;
use crate::support::{Project, Ran};

/// Names the folder of NVIDIA's own `cuda.h`, to build against in place of ours.
const HEADER_VARIABLE: &str = "TIGHTFIT_TEST_CUDA_INCLUDE";

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cuda")
}

/// Compiles once in each test process. The rename lets other processes run the old file meanwhile.
fn compile(source: &str, output: &str, flags: &[&str]) -> PathBuf {
    static BUILT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let header = env::var_os(HEADER_VARIABLE).map(PathBuf::from);
    let folder = if header.is_some() { "cuda-vendor-header" } else { "cuda" };
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder).join(output);
    let mut built = BUILT.lock().unwrap();
    if built.insert(output.clone()) {
        let unfinished = output.with_added_extension(std::process::id().to_string());
        fs::create_dir_all(output.parent().unwrap()).unwrap();
        let mut compiler = Command::new("cc");
        compiler
            .args(["-Wall", "-Werror", "-Wno-missing-braces", "-pthread", "-o"])
            .arg(&unfinished);
        compiler.arg("-I").arg(header.unwrap_or(sources().join("include")));
        compiler.arg("-xc").arg(sources().join(source)).arg("-xnone").args(flags);
        assert!(compiler.status().unwrap().success(), "cannot compile {source}");
        fs::rename(unfinished, &output).unwrap();
    }
    output
}

const AS_DRIVER: [&str; 3] = ["-shared", "-fPIC", "-Wl,-Bsymbolic,-soname,libcuda.so.1"];

/// `host` is linked with an RPATH to the mock, which the loader prefers to any variable.
pub fn program(name: &str) -> String {
    built_with(name, &[])
}

pub fn built_with(name: &str, options: &[&str]) -> String {
    let stub = compile(
        "include/cuda.h",
        "stub/libcuda.so.1",
        &[&AS_DRIVER[..], &["-DSTUB", "-w"]].concat(),
    );
    let rpath =
        format!("-Wl,--disable-new-dtags,-rpath,{}", mock_driver().parent().unwrap().display());
    let mut flags = vec!["-rdynamic", "-ldl", "-Wl,--as-needed", stub.to_str().unwrap()];
    flags.extend((name == "host").then_some(rpath.as_str()));
    flags.extend(options);
    let output = format!("{name}{}", options.concat());
    let program = compile(&format!("programs/{name}.c"), &output, &flags);
    shell_words::quote(program.to_str().unwrap()).into_owned()
}

/// A run of `case`, which is a program's name and its arguments, with variables for `tightfit`.
pub fn run_with(flags: &str, case: &str, variables: &[(&str, &str)]) -> Ran {
    let (name, rest) = case.split_once(' ').unwrap();
    command(&format!("run --json outcome.json {flags} -- {} {rest}", program(name)), variables)
}

/// On a mock host with large cards.
pub fn command(line: &str, variables: &[(&str, &str)]) -> Ran {
    Project::new().on_mock_card(&[&[("MOCK_LARGE", "1")], variables].concat(), line)
}

pub fn dry_on(flags: &str, case: &str) -> Ran {
    run_with(&format!("--on dry {flags}"), case, &[])
}

pub fn dry(case: &str) -> Ran {
    dry_on("--device rtx-5080", case)
}

pub fn on_gpu(case: &str, variables: &[(&str, &str)]) -> Ran {
    run_with("--on gpu --device rtx-5080", case, variables)
}

fn with_scenario(keys: &str, case: &str) -> Project {
    let (name, rest) = case.split_once(' ').unwrap();
    let words = shell_words::split(&format!("{} {rest}", program(name))).unwrap();
    let project = Project::new();
    project.write("it.yaml", format!("version: 1\nrun: {}\n{keys}\n", serde_json::json!(words)));
    project
}

/// A dry run of a scenario that has these keys besides.
pub fn scenario(keys: &str, case: &str) -> Ran {
    with_scenario(&format!("on: [dry]\n{keys}"), case).run("it.yaml")
}

pub fn scenario_on_gpu(keys: &str, case: &str, variables: &[(&str, &str)]) -> Ran {
    let variables = [&[("MOCK_LARGE", "1")], variables].concat();
    let project = with_scenario(&format!("on: [gpu]\n{keys}"), case);
    project.on_mock_card(&variables, "run --json outcome.json it.yaml")
}
