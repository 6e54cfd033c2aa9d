//! OpenCL C, compiled by clang to PTX, as NVIDIA's driver would.

use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use memchr::memmem;
use tightfit_model::module_code::ModuleCode;

use super::cache::OnceCache;
use super::find_program;

/// Names the clang to use. If it is set but empty, none is used.
const COMPILER_VARIABLE: &str = "TIGHTFIT_CLANG";

const FOR_NVIDIA: [&str; 10] = [
    "-xcl",
    "--target=nvptx64-nvidia-nvcl",
    "-march=sm_75",
    "-Xclang",
    "-finclude-default-header",
    "-Xclang",
    "-fdeclare-opencl-builtins",
    "-nogpulib",
    "-w",
    "-",
];

/// `clang`, or else the newest `clang-N` on the search path.
pub fn compiler() -> Option<&'static PathBuf> {
    static FOUND: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let versions = (14..40).rev().map(|version| format!("clang-{version}"));
        find_program(COMPILER_VARIABLE, ["clang".into()].into_iter().chain(versions))
    });
    FOUND.as_ref()
}

/// `build` holds the working folder, the options and the source, separated by NULs.
pub fn compile(build: &[u8]) -> Option<ModuleCode> {
    // A search runs one program many times.
    static COMPILED: OnceCache<Vec<u8>, Option<ModuleCode>> = OnceCache::new();
    // An included file may differ from one run to the next.
    if memmem::find(build, b"include").is_some() {
        return compile_afresh(build);
    }
    COMPILED.get(build.to_vec(), || compile_afresh(build))
}

fn compile_afresh(build: &[u8]) -> Option<ModuleCode> {
    let mut parts = build.splitn(3, |&byte| byte == 0);
    let (folder, options, source) =
        (OsStr::from_bytes(parts.next()?), parts.next()?, parts.next()?);
    let options = for_clang(&String::from_utf8_lossy(options));
    let clang = |flags: &[&str]| {
        let mut input = tempfile::tempfile().ok()?;
        input.write_all(source).and_then(|()| input.rewind()).ok()?;
        let mut clang = Command::new(compiler()?);
        clang.args(FOR_NVIDIA).args(&options).args(flags).stdin(input).stderr(Stdio::null());
        if fs::metadata(folder).is_ok() {
            clang.current_dir(folder);
        }
        clang.output().ok().filter(|output| output.status.success()).map(|output| output.stdout)
    };
    let ptx = clang(&["-S", "-O3", "-o-"])?;
    let needs_doubles = memmem::find(&ptx, b".f64").is_some()
        && clang(&["-fsyntax-only", "-Xclang", "-cl-ext=-cl_khr_fp64,-__opencl_c_fp64"]).is_none();
    Some(ModuleCode { entries: vec![super::ptx::read(&ptx)?], incomplete: false, needs_doubles })
}

/// Keeps the options that change what the source means. Clang may not know the driver's others.
fn for_clang(options: &str) -> Vec<String> {
    let mut words = shell_words::split(options).unwrap_or_default().into_iter();
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        if matches!(word.as_str(), "-D" | "-U" | "-I") {
            let Some(value) = words.next() else { break };
            kept.push(word + &value);
        } else if ["-D", "-U", "-I", "-cl-std=", "-cl-single"].iter().any(|it| word.starts_with(it))
        {
            kept.push(word);
        }
    }
    kept
}
