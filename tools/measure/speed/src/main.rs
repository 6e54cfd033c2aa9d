//! Times the same kernels on the PTX engine and on PoCL, and prints rows of a table.

#[path = "../../../../harness/ptx/tests/engine/device.rs"]
mod device;
mod preparing;
mod work;

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs, ptr};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::{program::Program, types::CL_BLOCKING};
use tightfit_ptx::Launch;

use device::{Device, shape};
use work::{Argument, Work};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The best of so many runs counts, so the first may compile and prepare.
const RUNS: usize = 4;

#[derive(Clone, Copy)]
struct Seconds {
    wall: f64,
    processor: f64,
}

fn processor_time() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes to `time` alone.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

impl Seconds {
    const NEVER: Self = Self { wall: f64::INFINITY, processor: f64::INFINITY };

    fn keep_best(&mut self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let (wall, processor) = (Instant::now(), processor_time());
        work()?;
        self.processor = self.processor.min(processor_time() - processor);
        self.wall = self.wall.min(wall.elapsed().as_secs_f64());
        Ok(())
    }
}

fn on_engine(work: &Work, ptx: &str, threads: usize) -> Result<(Seconds, Vec<u32>)> {
    let (mut device, mut best, mut output) = (Device::new(&[ptx])?, Seconds::NEVER, 0);
    for _ in 0..RUNS {
        let buffers: Vec<u64> = work.buffers.iter().map(|words| device.upload(words)).collect();
        let value = |argument: &Argument| match *argument {
            Argument::Buffer(index) => buffers[index],
            Argument::Number(number) => number.into(),
            Argument::Shared => 0,
        };
        let arguments: Vec<u64> = work.arguments.iter().map(value).collect();
        let launch =
            Launch { threads, dynamic_shared: work.shared, ..shape(work.blocks, work.threads) };
        best.keep_best(|| {
            for name in work.kernels {
                device.launch(name, launch, &arguments)?;
            }
            Ok(())
        })?;
        output = buffers[work.output];
    }
    Ok((best, device.download(output)))
}

fn on_pocl(work: &Work) -> Result<(Seconds, Vec<u32>)> {
    let device = *get_all_devices(CL_DEVICE_TYPE_CPU)?.first().ok_or("PoCL is not installed")?;
    let context = Context::from_device(&device.into())?;
    let program = Program::create_and_build_from_source(&context, &work.opencl, "")?;
    let queue = CommandQueue::create_default_with_properties(&context, 0, 0)?;
    let (mut best, mut output) = (Seconds::NEVER, work.buffers[work.output].clone());
    for _ in 0..RUNS {
        let mut buffers = Vec::new();
        for words in &work.buffers {
            // SAFETY: there is no host pointer, and the write blocks.
            unsafe {
                let mut buffer =
                    Buffer::create(&context, CL_MEM_READ_WRITE, words.len(), ptr::null_mut())?;
                queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, words, &[])?;
                buffers.push(buffer);
            }
        }
        best.keep_best(|| {
            work.kernels.iter().try_for_each(|name| {
                enqueue(work, &Kernel::create(&program, name)?, &buffers, &queue)
            })
        })?;
        // SAFETY: the read blocks.
        unsafe {
            queue.enqueue_read_buffer(&buffers[work.output], CL_BLOCKING, 0, &mut output, &[])?
        };
    }
    Ok((best, output))
}

fn enqueue(
    work: &Work,
    kernel: &Kernel,
    buffers: &[Buffer<u32>],
    queue: &CommandQueue,
) -> Result<()> {
    let mut call = ExecuteKernel::new(kernel);
    call.set_global_work_size((work.blocks * work.threads) as usize)
        .set_local_work_size(work.threads as usize);
    // SAFETY: the arguments are those that the kernel declares, and the engine checks the same run.
    unsafe {
        for argument in &work.arguments {
            match argument {
                Argument::Buffer(index) => call.set_arg(&buffers[*index]),
                Argument::Number(number) => call.set_arg(number),
                Argument::Shared => call.set_arg_local_buffer(work.shared as usize),
            };
        }
        Ok(call.enqueue_nd_range(queue)?.wait()?)
    }
}

fn row(name: &str, ours: f64, theirs: f64) {
    println!("| {name} | {ours:.3} | {theirs:.3} | {:.3} |", ours / theirs);
}

/// It is kept, since it takes a while.
fn ec_gpu_gen_ptx(folder: &Path) -> Result<String> {
    let (source, ptx) = (folder.join("ec-gpu-gen.cu"), folder.join("ec-gpu-gen.ptx"));
    if !ptx.exists() {
        fs::write(&source, work::ec_gpu_gen_cuda())?;
        Command::new("nvcc")
            .args(["--ptx", "-arch=compute_86", "-o"])
            .args([&ptx, &source])
            .status()?;
    }
    Ok(fs::read_to_string(ptx)?)
}

/// `kernel-speed FOLDER [WORD]` runs the rows that have the word in their names.
fn main() -> Result<()> {
    let (folder, word) =
        (env::args().nth(1).ok_or("give a folder to work in")?, env::args().nth(2));
    let is_wanted = |name: &str| name.contains(word.as_deref().unwrap_or_default());
    let curves = ec_gpu_gen_ptx(folder.as_ref())?;
    let clue = include_str!("../../../../kernels/clue/clue.ptx");
    let all: [(_, fn() -> Work, &str); 3] = [
        ("ec-gpu-gen's FFT", work::fft, &curves),
        ("ec-gpu-gen's multiexp", work::multiexp, &curves),
        ("CLUE", work::clue, clue),
    ];
    for (name, work, ptx) in all.into_iter().filter(|it| is_wanted(it.0)) {
        let work = work();
        let (ours, output) = on_engine(&work, ptx, 1)?;
        let (theirs, expected) = on_pocl(&work)?;
        assert!(output == expected, "{name} gave different results");
        row(&format!("{name}, against PoCL"), ours.processor, theirs.processor);
        row(&format!("{name}, one core against two"), ours.wall, on_engine(&work, ptx, 2)?.0.wall);
    }
    if is_wanted("Preparing") {
        let (ours, larger) = (preparing::on_engine(140_000)?, preparing::on_engine(4 * 140_000)?);
        row(
            "Preparing 140,000 instructions, against `clang -O0`",
            ours,
            preparing::on_clang(140_000, folder.as_ref())?,
        );
        row("Preparing four times as many, against those", larger, ours);
    }
    Ok(())
}
