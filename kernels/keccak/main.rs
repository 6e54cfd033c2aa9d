//! A reconstruction of RISC Zero's keccak prover: its memory calls, and none of its code.
//!
//! The real kernels (`kernels/risc0`) use the CUDA runtime, which cannot run without a GPU.

mod calls;

use std::collections::BTreeSet;
use std::ptr;

use anyhow::{Context, Result};
use clap::Parser;
use cudarc::driver::result;
use tightfit_kernels::cuda::{Gpu, checked};

use calls::{Call, EVAL_CHECK, HASH_ROWS};

/// Makes the driver calls of RISC Zero's keccak prover, with stand-ins for its kernels.
#[derive(Parser)]
struct Arguments {
    /// Rows, as a power of two. The prover's default is 17.
    #[arg(value_parser = clap::value_parser!(u32).range(6..=24))]
    po2: u32,
    /// The stack of `eval_check`, in bytes a thread. nvcc 13.0 gives 101968 on sm_120 and 98960 on sm_90.
    #[arg(long, default_value_t = 101_968, value_parser = clap::value_parser!(u32).range(1..))]
    frame: u32,
    /// Print the calls as CSV, and make none.
    #[arg(long)]
    list: bool,
}

fn main() -> Result<()> {
    let Arguments { po2, frame, list } = Arguments::parse();
    let calls = calls::of_prover(po2);
    if list {
        print(&calls, frame);
        return Ok(());
    }
    eprintln!("A reconstruction: the prover's memory calls, with stand-ins for its kernels");
    make(&calls, frame)?;
    println!("keccak at po2 {po2}: made every call");
    Ok(())
}

fn print(calls: &[Call], frame: u32) {
    println!("call,buffer_or_kernel,bytes_or_frame");
    for call in calls {
        match call {
            Call::Allocate(id, bytes) => println!("cuMemAlloc,b{id},{bytes}"),
            Call::AllocateAsync(id, bytes) => println!("cuMemAllocAsync,b{id},{bytes}"),
            Call::Free(id) => println!("cuMemFree,b{id},"),
            Call::FreeAsync(id) => println!("cuMemFreeAsync,b{id},"),
            Call::Launch(EVAL_CHECK) => println!("launch,{EVAL_CHECK},{frame}"),
            Call::Launch(kernel) => println!("launch,{kernel},0"),
        }
    }
}

fn make(calls: &[Call], frame: u32) -> Result<()> {
    let gpu = Gpu::open(&stand_ins(calls, frame))?;
    let stream = gpu.stream()?;
    let mut buffers = Vec::new();
    // Upstream does not check the launch of `eval_check`. The runtime keeps its error until
    // `hash_rows` asks for the last one.
    let mut last_error = Ok(());
    let mut index = 0u32;
    for call in calls {
        // SAFETY: each buffer is freed once and never accessed, and every stand-in takes one u32.
        unsafe {
            match *call {
                Call::Allocate(_, bytes) => {
                    buffers.push(checked("cuMemAlloc", result::malloc_sync(bytes))?);
                }
                Call::AllocateAsync(_, bytes) => {
                    buffers.push(checked("cuMemAllocAsync", result::malloc_async(stream, bytes))?);
                }
                Call::Free(id) => checked("cuMemFree", result::free_sync(buffers[id]))?,
                Call::FreeAsync(id) => {
                    checked("cuMemFreeAsync", result::free_async(buffers[id], stream))?;
                }
                Call::Launch(kernel) => {
                    let arguments = &mut [ptr::from_mut(&mut index).cast()];
                    let launched = gpu.launch(stream, kernel, 1, arguments);
                    if kernel == EVAL_CHECK {
                        last_error = launched;
                        continue;
                    }
                    launched?;
                    if kernel == HASH_ROWS {
                        std::mem::replace(&mut last_error, Ok(()))
                            .context("Failure during hash_rows")?;
                    }
                }
            }
        }
    }
    checked("cuCtxSynchronize", result::ctx::synchronize())
}

/// PTX with an empty kernel of each name, but for the stack of `eval_check`.
fn stand_ins(calls: &[Call], frame: u32) -> String {
    let kernels: BTreeSet<_> = calls
        .iter()
        .filter_map(|call| match call {
            Call::Launch(kernel) => Some(*kernel),
            _ => None,
        })
        .collect();
    // The compiler cannot tell which byte is written, so it has to keep them all.
    let stack = format!(
        "    .local .align 16 .b8 __local_depot0[{frame}];
    .reg .b32 %index;
    .reg .b64 %base, %offset;
    ld.param.u32 %index, [index];
    cvt.u64.u32 %offset, %index;
    mov.u64 %base, __local_depot0;
    add.u64 %base, %base, %offset;
    cvta.local.u64 %base, %base;
    st.volatile.u8 [%base], %index;
"
    );
    let mut ptx = String::from(".version 6.3\n.target sm_50\n.address_size 64\n");
    for kernel in kernels {
        let body = if kernel == EVAL_CHECK { &stack } else { "" };
        ptx += &format!(".visible .entry {kernel}(.param .u32 index)\n{{\n{body}    ret;\n}}\n");
    }
    ptx
}
