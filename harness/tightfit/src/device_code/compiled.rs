//! Finds the registers and spills of kernels that come as PTX, which shows neither.
//!
//! `ptxas` is the same compiler as the driver's, so it is run if it is installed. It can take an
//! hour over a large prover's kernels, so its input and its time are limited. Beyond those limits,
//! or without `ptxas`, the spills get an upper bound instead.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tightfit_model::module_code::{Entry, Format, ModuleCode, Reach};
use tightfit_model::{Bytes, ComputeCapability};

use super::{cubin, find_program, ptx, text};
use crate::text::log::log;

/// Names the `ptxas` to use. If it is set but empty, none is used.
const COMPILER_VARIABLE: &str = "TIGHTFIT_PTXAS";

/// About 30,000 instructions, which usually take a few seconds.
const LARGEST_CODE: Bytes = Bytes::kib(480);
const TIME_FOR_ONE: Duration = Duration::from_secs(20);
const TIME_FOR_ALL: Duration = Duration::from_secs(60);

/// No driver accepts a larger frame.
const LARGEST_FRAME: Bytes = Bytes::kib(512);

fn compiler() -> Option<&'static PathBuf> {
    static FOUND: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| find_program(COMPILER_VARIABLE, ["ptxas".into()]));
    FOUND.as_ref()
}

/// If `card` would compile PTX from this module, adds the registers and spills to that entry.
pub(super) fn complete(code: &mut ModuleCode, image: &[u8], card: ComputeCapability) -> Option<()> {
    let chosen = code.entry_for(card).filter(|it| it.format == Format::Ptx)?.version();
    let has_cubins = code.entries.iter().any(|entry| entry.format == Format::Cubin);
    let entry = code.entries.iter_mut().find(|entry| entry.version() == chosen)?;
    let compiler = compiler().filter(|_| entry.code <= LARGEST_CODE);
    // A cubin for another card shows the spills better than a bound does.
    if entry.kernels.is_empty() || has_cubins && compiler.is_none() {
        return None;
    }
    let text = text::best(image, card)?.1.concat();
    match compiler.and_then(|compiler| compile(compiler, &text, card, entry.reach)) {
        Some(cubin) => take_figures(entry, &cubin),
        None if has_cubins => {}
        None => take_bounds(entry, &ptx::read_with_spills(text.as_bytes())?),
    }
    Some(())
}

/// If two of a machine's cards compile the same entry, it keeps the larger of their figures.
fn take_figures(entry: &mut Entry, cubin: &Entry) {
    entry.is_compiled = true;
    for kernel in &mut entry.kernels {
        if let Some(compiled) = cubin.kernel(&kernel.name) {
            kernel.frame = kernel.frame.max(compiled.frame);
            kernel.block.registers = kernel.block.registers.max(compiled.block.registers);
        }
    }
}

fn take_bounds(entry: &mut Entry, spilled: &Entry) {
    for kernel in &mut entry.kernels {
        if let Some(spilled) = spilled.kernel(&kernel.name) {
            kernel.spills = spilled.deepest_frame().min(LARGEST_FRAME) - kernel.deepest_frame();
        }
    }
}

fn compile(compiler: &PathBuf, text: &str, card: ComputeCapability, reach: Reach) -> Option<Entry> {
    static MILLISECONDS_SPENT: AtomicU64 = AtomicU64::new(0);
    let left = TIME_FOR_ALL.checked_sub(Duration::from_millis(MILLISECONDS_SPENT.load(Relaxed)))?;
    let folder = tempfile::tempdir().ok()?;
    let (input, output) = (folder.path().join("code.ptx"), folder.path().join("code.cubin"));
    fs::write(&input, text).ok()?;
    let suffix = if reach == Reach::Exact { "a" } else { "" };
    let architecture = format!("sm_{}{}{suffix}", card.major, card.minor);
    let mut command = Command::new(compiler);
    command.args(["-arch", &architecture, "-o"]).args([&output, &input]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let (started, mut child) = (Instant::now(), command.spawn().ok()?);
    while matches!(child.try_wait(), Ok(None)) && started.elapsed() < left.min(TIME_FOR_ONE) {
        thread::sleep(Duration::from_millis(2));
    }
    let _ = child.kill();
    let (status, took) = (child.wait().ok()?, started.elapsed());
    MILLISECONDS_SPENT.fetch_add(took.as_millis() as u64, Relaxed);
    log!("ptxas took {took:.1?} over a module for {architecture} ({status})");
    cubin::read(&fs::read(output).ok().filter(|_| status.success())?)
}
