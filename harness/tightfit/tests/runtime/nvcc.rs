//! Builds the programs with NVIDIA's compiler, in each way that a runtime can be linked.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use crate::support::Project;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Linkage {
    Shared,
    /// What plain `nvcc` does.
    Static,
    Stripped,
    /// Stripped too, but with our archive.
    Relinked,
}

pub fn is_installed() -> bool {
    Command::new("nvcc").arg("--version").output().is_ok_and(|output| output.status.success())
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime")
}

/// Runs a command line of `nvcc`'s, once in each test process.
fn make(output: &str, input: &Path, line: &str) -> PathBuf {
    static MADE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let (output, mut made) = (folder().join(output), MADE.lock().unwrap());
    if !made.contains(&output) {
        fs::create_dir_all(folder()).unwrap();
        let tightfit = Project::new().command([""; 0]).get_program().to_owned();
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!(r#"tightfit() {{ "$0" "$@"; }}; {line} "$1" -o "$2""#));
        shell.arg(tightfit).args([input, &output]).env("XDG_CACHE_HOME", folder());
        assert!(shell.status().unwrap().success(), "{line} failed");
        made.push(output.clone());
    }
    output
}

/// `computed.cu` and `library.cu` as relocatable code for 8.6, quoted for a command line.
pub fn relocatable_program() -> String {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runtime/programs");
    let library = programs.join("library.cu");
    let line =
        format!("nvcc -arch=sm_86 -rdc=true {}", shell_words::quote(library.to_str().unwrap()));
    let program = make("computed", &programs.join("computed.cu"), &line);
    shell_words::quote(program.to_str().unwrap()).into_owned()
}

/// A program for 7.5, with PTX for newer cards, quoted for a command line.
pub fn built_with(name: &str, options: &str) -> String {
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/runtime/programs/{name}.cu"));
    let program = make(name, &source, &format!("nvcc -arch=sm_75 {options}"));
    shell_words::quote(program.to_str().unwrap()).into_owned()
}

/// The program, quoted for a command line.
pub fn program(name: &str, linkage: Linkage) -> String {
    let source =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/runtime/programs/{name}.cu"));
    let compile = if name == "thrust" { "nvcc -c" } else { "nvcc -c -arch=sm_120" };
    let object = make(&format!("{name}.o"), &source, compile);
    let link = match linkage {
        Linkage::Shared => "nvcc -cudart shared",
        Linkage::Static => "nvcc",
        Linkage::Stripped => "nvcc -Xlinker -s",
        Linkage::Relinked => {
            r#"NVCC_PREPEND_FLAGS="-L$(tightfit static-runtime)" nvcc -Xlinker -s"#
        }
    };
    let link = format!("{link} -Xlinker '--export-dynamic-symbol=case_*'");
    let program = make(&format!("{name}-{linkage:?}"), &object, &link);
    shell_words::quote(program.to_str().unwrap()).into_owned()
}
