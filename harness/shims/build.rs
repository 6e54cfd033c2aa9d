//! Compiles the shims with `rustc` itself, because a nested Cargo fails offline and when vendored.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::SystemTime;
use std::{env, fs, thread};

use tightfit_protocol::libraries::{self, Library};

/// The crates that the shims are built on, each after those that it uses.
const CRATES: [&str; 4] = ["model", "protocol", "client", "cuda_abi"];

/// Each is built from `tools/NAME` to a file of its name.
const TOOLS: [&str; 2] = ["supervisor", "gauge"];

/// The shims are in the path of each allocation and launch, so they are optimised in any profile.
/// That takes most of a build's time, so CI's trial installations turn it off.
const IS_OPTIMISED: bool = option_env!("TIGHTFIT_UNOPTIMISED_SHIMS").is_none();

/// One run of `rustc`.
struct Compilation {
    rustc: Command,
    output: PathBuf,
    /// The files that the output depends on, other than its own source files.
    inputs: Vec<PathBuf>,
    /// Makes the output from the object file that `rustc` left beside it.
    linker: Option<Command>,
}

fn main() {
    let mut crates = Vec::new();
    for name in CRATES {
        crates.push(build_crate(name, &crates));
    }
    // Only the dry driver links the PTX engine, so a change to the engine rebuilds nothing else.
    let with_engine = [&crates[..], &[build_crate("ptx", &[])]].concat();
    let crates_of =
        |library| if library == &libraries::CUDA_DRIVER { &with_engine } else { &crates };
    for depth in 0..=libraries::all().map(depth).max().unwrap_or(0) {
        let wave = libraries::all().filter(|library| self::depth(library) == depth);
        let mut jobs: Vec<Compilation> =
            wave.flat_map(|library| Compilation::all_for(library, crates_of(library))).collect();
        if depth == 1 {
            jobs.extend(TOOLS.map(|tool| Compilation::tool(tool, &crates)));
        }
        run_side_by_side(jobs);
    }
    let mut table = String::from("&[\n");
    let archives = libraries::CUDA_FRONTS.iter().map(|front| format!("{}.a", front.soname));
    for file in libraries::all().map(|library| library.soname.to_owned()).chain(archives) {
        let _ = writeln!(table, "({file:?}, built!({file:?})),");
    }
    fs::write(out("libraries.rs"), table + "]").expect("the output folder is writable");
}

/// Returns the crate's name and the path of its rlib.
fn build_crate(name: &str, crates: &[(String, PathBuf)]) -> (String, PathBuf) {
    let source = variable(&format!("DEP_TIGHTFIT_{}_SOURCE", name.to_uppercase()));
    let (name, root) = (format!("tightfit_{name}"), Path::new(&source).join("lib.rs"));
    let mut job = Compilation::new(&name, &root, &format!("lib{name}.rlib"), crates);
    job.rustc.arg("--crate-type=rlib");
    let output = job.output.clone();
    job.run();
    (name, output)
}

/// How many libraries have to be built before this one, one after another.
fn depth(library: &Library) -> usize {
    library.beneath.map_or(0, |beneath| depth(beneath) + 1)
}

fn run_side_by_side(jobs: Vec<Compilation>) {
    let waiting = Mutex::new(jobs.into_iter());
    let next = || waiting.lock().expect("taking a job does not panic").next();
    thread::scope(|scope| {
        for _ in 0..variable("NUM_JOBS").parse().unwrap_or(1) {
            scope.spawn(|| {
                while let Some(job) = next() {
                    job.run();
                }
            });
        }
    });
}

impl Compilation {
    fn new(name: &str, root: &Path, output: &str, crates: &[(String, PathBuf)]) -> Self {
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.arg(root).args(["--edition=2024", "--cap-lints=allow", "--crate-name", name]);
        rustc.args(["--target", &variable("TARGET"), "-L", &variable("OUT_DIR")]);
        rustc.arg(if IS_OPTIMISED { "-Copt-level=3" } else { "-Copt-level=0" });
        rustc.args(["-Cdebug-assertions=no", "-Cstrip=symbols"]);
        rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
        rustc.args(crates.iter().map(|(name, path)| format!("--extern={name}={}", path.display())));
        rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
        // A shim catches its panics, so that it never ends the program.
        rustc.arg("-Cpanic=unwind");
        let inputs = crates.iter().map(|(_, path)| path.clone()).collect();
        Self { rustc, output: out(output), inputs, linker: None }
    }

    fn tool(name: &str, crates: &[(String, PathBuf)]) -> Self {
        Self::new(name, &source("tools").join(name).join("main.rs"), name, crates)
    }

    fn all_for(library: &Library, crates: &[(String, PathBuf)]) -> Vec<Self> {
        let Some(major) = library.cuda_major else { return vec![Self::library(library, crates)] };
        let archive =
            libraries::CUDA_FRONTS.contains(library).then(|| Self::archived_front(library, major));
        [Self::shared_front(library, major)].into_iter().chain(archive).collect()
    }

    /// `rustc` links no library whose exports are written in assembly, so it stops at the object.
    fn front(library: &Library, major: u32, output: &str) -> Self {
        let mut job = Self::new("front", &source(library.source).join("lib.rs"), output, &[]);
        job.rustc.args(["--crate-type=lib", "-Ccodegen-units=1", "-Cpanic=abort"]);
        // Unoptimised, it would call functions of `core`, which it is not linked with.
        job.rustc.args(["-Copt-level=3", &format!("-Cmetadata={output}")]);
        job.rustc.env("FRONT_MAJOR", major.to_string()).env("FRONT_SONAME", library.soname);
        job
    }

    fn shared_front(library: &Library, major: u32) -> Self {
        let Library { soname, .. } = library;
        let mut job = Self::front(library, major, soname);
        // Programs ask for each function in a symbol version that has the library's name.
        let versions = job.output.with_added_extension("map");
        let script = format!("{soname} {{ global: cu*; __cuda*; local: *; }};");
        fs::write(&versions, script).expect("the output folder is writable");
        let mut linker = Command::new(env::var("RUSTC_LINKER").unwrap_or("cc".to_owned()));
        linker.args(["-shared", "-s", &format!("-Wl,-z,nodelete,-soname,{soname}"), "-o"]);
        linker.args([&job.output, &job.object()]);
        linker.args(["-ldl", "-Xlinker", "--version-script", "-Xlinker"]).arg(versions);
        job.linker = Some(linker);
        job
    }

    fn archived_front(library: &Library, major: u32) -> Self {
        let mut job = Self::front(library, major, &format!("{}.a", library.soname));
        job.rustc.env("FRONT_ARCHIVE", "");
        let mut archiver = Command::new(env::var("AR").unwrap_or("ar".to_owned()));
        archiver.arg("crsD").args([&job.output, &job.object()]);
        job.linker = Some(archiver);
        job
    }

    fn object(&self) -> PathBuf {
        self.output.with_added_extension("o")
    }

    fn library(library: &Library, crates: &[(String, PathBuf)]) -> Self {
        let (name, root) = (library.source.replace('/', "_"), source(library.source));
        let mut job = Self::new(&name, &root.join("lib.rs"), library.soname, crates);
        // Without `nodelete`, `dlclose` would let a program escape. `-Bsymbolic` is because a shim
        // and the driver beneath it export the same names, and each must mean its own by them.
        let mut link = vec![format!("-Wl,-z,nodelete,-Bsymbolic,-soname,{}", library.soname)];
        if let Some(beneath) = library.beneath {
            // zig, which links the release, takes a library only as an argument of its own.
            link.push("-Wl,-rpath,$ORIGIN,--no-as-needed".to_owned());
            link.push(format!("-l:{}", beneath.soname));
        }
        job.rustc.arg("--crate-type=cdylib");
        job.rustc.args(link.iter().map(|argument| format!("-Clink-arg={argument}")));
        // Link-time optimisation is slow, and nanoseconds matter only in the CUDA shim.
        if IS_OPTIMISED && variable("PROFILE") == "release" && *library == libraries::CUDA {
            job.rustc.args(["-Clto=fat", "-Ccodegen-units=1"]);
        }
        job
    }

    /// Compiles, unless the output is newer than all that it was built from.
    fn run(mut self) {
        // Clippy has an output folder of its own, links nothing, and reads the shims as examples.
        if cfg!(clippy) {
            return fs::write(&self.output, "").expect("the output folder is writable");
        }
        let listing = self.output.with_added_extension("d");
        self.inputs.extend(env::current_exe());
        let sources = sources_in(&listing);
        let built = modified(&self.output);
        let is_older = |input: &PathBuf| modified(input).is_some_and(|input| Some(input) < built);
        if sources.is_empty() || !sources.iter().chain(&self.inputs).all(is_older) {
            let (kind, first) = match self.linker {
                Some(_) => ("obj", self.object()),
                None => ("link", self.output.clone()),
            };
            self.rustc.arg(format!("--emit={kind},dep-info={}", listing.display()));
            for step in [self.rustc.arg("-o").arg(first)].into_iter().chain(&mut self.linker) {
                assert!(step.status().is_ok_and(|status| status.success()), "{step:?} failed");
            }
        }
        for source in sources_in(&listing) {
            println!("cargo::rerun-if-changed={}", source.display());
        }
    }
}

/// `rustc` ends its list of dependencies with an empty rule for each source file.
fn sources_in(listing: &Path) -> Vec<PathBuf> {
    let rules = fs::read_to_string(listing).unwrap_or_default();
    let files = rules.lines().filter_map(|rule| rule.strip_suffix(':'));
    files.map(|file| file.replace("\\ ", " ").into()).collect()
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

fn source(folder: &str) -> PathBuf {
    Path::new(&variable("CARGO_MANIFEST_DIR")).join(folder)
}

fn out(file: &str) -> PathBuf {
    Path::new(&variable("OUT_DIR")).join(file)
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}
