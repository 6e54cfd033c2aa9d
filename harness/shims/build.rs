//! Compiles the shims with `rustc` itself, because a nested Cargo fails offline and when vendored.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

enum Shape {
    Program,
    /// A shared library, with its SONAME and any further linker arguments.
    Library(&'static str, &'static [&'static str]),
}

/// Each is built from the folder of its name, in this order, to a file of its name.
const PARTS: &[(&str, Shape)] = &[
    ("keeper", Shape::Program),
    ("probe", Shape::Program),
    ("gauge", Shape::Program),
    ("opencl", Shape::Library("libtightfit-opencl.so", &[])),
    ("dry-nvml", Shape::Library("libtightfit-nvml-host.so", &[])),
    (
        "nvml",
        Shape::Library("libnvidia-ml.so.1", &["-Wl,-rpath,$ORIGIN,--no-as-needed", "-l:dry-nvml"]),
    ),
    ("audit", Shape::Library("libtightfit-audit.so", &[])),
    // Both export the driver's names, and each must mean its own functions by them.
    ("dry-cuda", Shape::Library("libtightfit-cuda-driver.so", &["-Wl,-Bsymbolic"])),
    (
        "cuda",
        Shape::Library(
            "libcuda.so.1",
            &["-Wl,-Bsymbolic,-rpath,$ORIGIN,--no-as-needed", "-l:dry-cuda"],
        ),
    ),
];

fn main() {
    let out = PathBuf::from(variable("OUT_DIR"));
    let mut inputs = modified(&env::current_exe().expect("the build script has a path"));
    let mut externs = Vec::new();
    for name in ["model", "client"] {
        let source =
            PathBuf::from(variable(&format!("DEP_TIGHTFIT_{}_SOURCE", name.to_uppercase())));
        let (name, output) =
            (format!("tightfit_{name}"), out.join(format!("libtightfit_{name}.rlib")));
        let mut command = rustc(&name, &source.join("lib.rs"), &out, &externs);
        command.arg("--crate-type=rlib");
        compile(command, &source, inputs, &output);
        inputs = modified(&output);
        externs.push(format!("--extern={name}={}", output.display()));
    }
    for (name, shape) in PARTS {
        let source = Path::new(&variable("CARGO_MANIFEST_DIR")).join(name);
        let root = source.join(if let Shape::Program = shape { "main.rs" } else { "lib.rs" });
        let mut command = rustc(&name.replace(['-', '/'], "_"), &root, &out, &externs);
        command.arg("-Cstrip=symbols");
        // It is slow, and only the CUDA shim has calls that are counted in nanoseconds.
        if is_release() && *name == "cuda" {
            command.arg("-Clto=fat");
        }
        if let Shape::Library(soname, arguments) = shape {
            // Without `nodelete`, `dlclose` would let a program escape.
            command
                .arg("--crate-type=cdylib")
                .arg(format!("-Clink-arg=-Wl,-z,nodelete,-soname,{soname}"));
            command.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
        }
        compile(command, &source, inputs, &out.join(name.replace('/', "-")));
    }
}

fn rustc(name: &str, root: &Path, out: &Path, externs: &[String]) -> Command {
    let mut command = Command::new(variable("RUSTC"));
    command.arg(root).args(["--edition=2024", "--cap-lints=allow", "--crate-name", name]);
    command.args(["--target", &variable("TARGET")]).arg("-L").arg(out).args(externs);
    command.args(if is_release() {
        ["-Copt-level=3", "-Ccodegen-units=1"]
    } else {
        ["-Copt-level=0", "-Cdebug-assertions"]
    });
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        command.arg(format!("-Clinker={linker}"));
    }
    command
}

/// Compiles unless `output` is newer than both its source and what it is built on.
fn compile(mut command: Command, source: &Path, inputs: SystemTime, output: &Path) {
    println!("cargo::rerun-if-changed={}", source.display());
    if modified(output) > modified(source).max(inputs) {
        return;
    }
    let status = command.arg("-o").arg(output).status().expect("rustc starts");
    assert!(status.success(), "rustc could not compile {}", source.display());
}

/// The last change to a file, or to anything in a folder.
fn modified(path: &Path) -> SystemTime {
    let own = fs::metadata(path).and_then(|metadata| metadata.modified());
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries
        .map(|entry| modified(&entry.path()))
        .fold(own.unwrap_or(SystemTime::UNIX_EPOCH), SystemTime::max)
}

fn is_release() -> bool {
    variable("PROFILE") == "release"
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}
