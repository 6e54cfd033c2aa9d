//! The words for what the shims noted, and for what the controls found.

use tightfit_model::{Bytes, Note, Query};

use crate::outcome::RefusalReport;
use crate::outcome::note::NoteCode;
use crate::trace::call_stack::{kernel_name, signature};
use crate::trace::controls::{LeftOut, UnknownRead};

pub const INSTALL_POCL: &str = "apt-get install pocl-opencl-icd ocl-icd-libopencl1";
const RELINK_NVCC: &str = r#"NVCC_PREPEND_FLAGS="-L$(tightfit static-runtime)""#;
const RELINK_CARGO: &str = r#"RUSTFLAGS="-L native=$(tightfit static-runtime)""#;

/// `None` for a note that is not shown by itself, but is weighed with the rest of the trace.
pub fn of_note(note: Note, call: &str) -> Option<(NoteCode, String)> {
    Some(match note {
        Note::Read { .. }
        | Note::HostRefused { .. }
        | Note::RealUse { .. }
        | Note::Withdrawn
        | Note::EarlyLaunch { .. }
        | Note::Unanswered { .. }
        | Note::ReadSkippedResults
        | Note::Bounded { .. }
        | Note::ReadChoice { .. }
        | Note::Unattached { .. }
        | Note::FrameworkUse { .. }
        | Note::FrameworkRanOut { .. }
        | Note::Workspace { .. }
        | Note::ReadUnknown { .. } => return None,
        Note::NoPtx { kernel } => (
            NoteCode::CannotRun,
            format!(
                "the kernel {} has no PTX, so it cannot run on the CPU; build it with `-arch=sm_NN`, or add `-gencode=arch=compute_NN,code=compute_NN`",
                kernel_name(&kernel)
            ),
        ),
        Note::NotComputed { kernel, reason } => {
            (NoteCode::CannotRun, format!("{} cannot run on the CPU: {reason}", kernel_name(&kernel)))
        }
        Note::KernelFault { kernel, fault } => {
            (NoteCode::KernelFault, format!("the kernel {} stopped: {fault}", kernel_name(&kernel)))
        }
        Note::Undefined { kernel, what } => (
            NoteCode::Undefined,
            format!(
                "the kernel {} {what}; PTX leaves the result undefined, so a card may give another",
                kernel_name(&kernel)
            ),
        ),
        Note::Doubt { text } => (NoteCode::Unmodelled, text),
        Note::Remark { text } => (NoteCode::Other, text),
        Note::CannotRun { text } => (NoteCode::CannotRun, text),
        Note::Unmodelled => (
            NoteCode::Unmodelled,
            format!("{call} can take device memory that tightfit does not model"),
        ),
        Note::UnseenObject => {
            (NoteCode::Unmodelled, format!("{call} used an object that the shim did not see created"))
        }
        Note::UnreadModule => {
            (NoteCode::Unmodelled, "a module could not be read, so its globals are not counted".into())
        }
        Note::PartlyReadModule => {
            (NoteCode::ModuleCode, "part of a module's device code could not be read".into())
        }
        Note::UnseenModule => (
            NoteCode::ModuleCode,
            "a module was loaded out of sight, as the CUDA 11 runtime does, so its code and any \
            device-side printf or malloc are not counted"
                .into(),
        ),
        Note::RejectedImage => (
            NoteCode::UnreadableImage,
            format!(
                "{call} failed because its image could not be read; the image is damaged, or of a \
                kind that only a real driver loads"
            ),
        ),
        Note::DriverDidNotStart { code } => {
            (NoteCode::CannotRun, format!("the host's CUDA driver did not start (error {code})"))
        }
        Note::TooFewDevices { wanted, shown } => (
            NoteCode::CannotRun,
            format!("the target has {wanted} devices and the host shows {shown}; use `--on dry`"),
        ),
        Note::HostChoseCards => (
            NoteCode::HostFigure,
            "CUDA_VISIBLE_DEVICES chose among the host's cards, not the target's".into(),
        ),
        Note::HostIsSmaller => (
            NoteCode::HostFigure,
            "the host's card is smaller than the target in SMs, threads or shared memory, so the \
            program read the host's figure"
                .into(),
        ),
        Note::HostArchitecture { target } => (
            NoteCode::HostFigure,
            format!(
                "the program read the host's compute capability, which is not the target's {target}"
            ),
        ),
        Note::HostDriverVersion { target } => (
            NoteCode::HostFigure,
            format!("the program read the version of the host's driver, which is not the target's {target}"),
        ),
        Note::HostLacksPeerAccess => (
            NoteCode::HostFigure,
            "the target's devices are peers and the host's cards are not, so the program read the host's answer".into(),
        ),
        Note::HostOrder => (
            NoteCode::CannotRun,
            "the program set CUDA_DEVICE_ORDER itself, after the host's cards were given out; set it in the scenario's `env` too".into(),
        ),
        Note::HiddenByMig { count } => (
            NoteCode::Other,
            format!(
                "CUDA left out {count} of the devices: before driver 570 (CUDA 12.8), a process that sees a MIG slice sees nothing else"
            ),
        ),
        Note::DebugBuild => (
            NoteCode::DebugBuild,
            "the program's kernels were built with -G, which gives them larger stack frames than a release has".into(),
        ),
        Note::UncheckedHeap { kernel } => (
            NoteCode::Uncharged,
            format!(
                "the kernel {} calls malloc, and a dry run cannot tell whether the default heap of 8 MiB is enough; set cudaLimitMallocHeapSize, or use `--on cpu`",
                kernel_name(&kernel)
            ),
        ),
        Note::HostLacksCode { host } => (
            NoteCode::HostLacksCode,
            format!(
                "the host's card could not load code that the target would, and the program may have failed for that; build it for sm_{}{} too, or use `--on dry`",
                host.major, host.minor
            ),
        ),
        Note::ChoseForHost { host } => (
            NoteCode::CannotRun,
            format!(
                "the program read the host's compute capability ({host}), and then loaded code that the target lacks; `--on dry` shows whether it has other code for the target"
            ),
        ),
        Note::Lacking { function } => (
            NoteCode::MissingFunction,
            format!("the program calls {function}, which tightfit cannot serve without a GPU"),
        ),
        Note::VendorRuntime { file }
            if file.starts_with("libcu") && !file.starts_with("libcudart") =>
        {
            (
                NoteCode::VendorRuntime,
                format!(
                    "the program uses NVIDIA's {file}, which needs a GPU; run it once on a GPU with --trace, and replay that trace for other cards"
                ),
            )
        }
        Note::VendorRuntime { file } => (
            NoteCode::VendorRuntime,
            format!(
                "{file} has NVIDIA's CUDA runtime linked in, with no symbols by which to replace \
                it. Build it without stripping, or link it again with {RELINK_NVCC} for nvcc or \
                {RELINK_CARGO} for Cargo. If it is not yours to build, as in a wheel, run it \
                once on a GPU with --trace, and replay that trace for other cards"
            ),
        ),
        Note::Unwrapped { function } => (
            NoteCode::Bypassed,
            format!(
                "the driver gave the program a version of {function} that tightfit does not know; upgrade tightfit"
            ),
        ),
        Note::HostSharedMemory { kernel, size } => (
            NoteCode::HostFigure,
            format!(
                "{} takes {size} of shared memory, which the target lacks; it was let through, since libraries choose their kernels for the host's architecture",
                kernel_name(&kernel)
            ),
        ),
        Note::ReadSkippedCount { kernel } => (
            NoteCode::CannotRun,
            format!(
                "the program read a count from the skipped kernel {}, as `nonzero`, `unique` and masks do, so a result that is sized by it is wrong here; record the trace again",
                kernel_name(&kernel)
            ),
        ),
        Note::MoreDevices { wanted, shown } => (
            NoteCode::CannotRun,
            format!(
                "the target has {wanted} devices and the program saw {shown}; it must leave CUDA_VISIBLE_DEVICES as it is"
            ),
        ),
        Note::HostCompilerRejected => (
            NoteCode::HostCompiler,
            format!(
                "{call} failed in the host's OpenCL compiler, on source that the target's may take, such as inline assembly; run it on a GPU"
            ),
        ),
    })
}

/// `obstacle` is what would keep the program's kernels from running on the CPU.
fn how_to_settle(obstacle: Option<&str>) -> String {
    match obstacle {
        None => "`--on cpu` computes the results, and would settle it at a small size".into(),
        Some(why) => format!("only a run on a GPU can settle it, since {why}"),
    }
}

pub const UNREPEATABLE: &str = "the program has to be run again to check this pass, and the second \
    run stopped earlier than the first; if it reads a terminal or a pipe, give it a file instead";

/// The words that follow "the program read".
fn unknown_bytes(UnknownRead { call, kernel, place }: &UnknownRead) -> String {
    let what = match kernel {
        Some(kernel) => format!("a result of {}, which a dry run skips", kernel_name(kernel)),
        None => "bytes that a dry run does not have".into(),
    };
    let place = place.as_ref().map(|place| format!(" in {place}")).unwrap_or_default();
    format!("{what} ({call}{place})")
}

pub fn ended_after(read: &UnknownRead, ended: &str, obstacle: Option<&str>) -> String {
    format!(
        "the program {ended} after it read {}; {}",
        unknown_bytes(read),
        how_to_settle(obstacle)
    )
}

pub fn sized_by(read: &UnknownRead, obstacle: Option<&str>) -> String {
    format!("the size of a request comes from {}; {}", unknown_bytes(read), how_to_settle(obstacle))
}

pub fn bounded_by(count: &UnknownRead) -> String {
    format!(
        "the size of a request comes from {}. The program passes with the least count and not with the most, so only a run on a GPU can settle it",
        unknown_bytes(count)
    )
}

pub fn endless(read: &UnknownRead, obstacle: Option<&str>) -> String {
    format!(
        "whether the program ends or fills the card depends on {}; {}",
        unknown_bytes(read),
        how_to_settle(obstacle)
    )
}

fn left_out(work: &LeftOut) -> String {
    match work {
        LeftOut::Memory { bytes } => {
            format!("with ample memory it also takes a buffer of {}", Bytes(*bytes))
        }
        LeftOut::Launches { kernel, made, of } => {
            let kernel = kernel.as_deref().map_or("a library's kernel".into(), kernel_name);
            match made {
                0 => format!("with ample memory it also runs {kernel}"),
                _ => format!("with ample memory it runs {kernel} {of} times, and here {made}"),
            }
        }
    }
}

pub fn left_out_after_a_look(work: &LeftOut) -> String {
    format!("the program looked at this card's memory, and left out work: {}", left_out(work))
}

pub fn left_out_after_a_refusal(first: &RefusalReport, work: Option<&LeftOut>) -> String {
    let call = signature(&first.call, first.kernel.as_deref());
    let what = match work {
        Some(work) => format!("left out work after {call} was refused: {}", left_out(work)),
        None => "never got all that it was refused".into(),
    };
    format!(
        "the program succeeded, but {what}. To accept that, as for a fall back to the CPU, add --allow-recovered, or `expect: recovered` to its scenario"
    )
}

pub fn describe(query: Query) -> &'static str {
    match query {
        Query::TotalMemory => "size",
        Query::FreeMemory => "free memory",
        Query::Name => "name",
        Query::SmCount => "SM count",
        Query::ComputeCapability => "compute capability",
        Query::Capability => "capabilities",
        Query::SharedMemory => "shared memory",
        Query::DriverVersion => "driver version",
        Query::DeviceOrder => "place in CUDA's order",
        Query::PeerAccess => "access to its peers",
        Query::Hardware => "cache or clocks",
    }
}
