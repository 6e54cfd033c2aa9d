//! CLUE on CUDA, with the allocator of the report or the one that would have worked.

mod event;
mod pipeline;

use std::ffi::c_void;
use std::ptr;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use cudarc::driver::result;
use tightfit_kernels::cuda::{Address, Gpu, Stream, checked};

use pipeline::{Cache, Device, STREAMS};

#[derive(Clone, Copy, ValueEnum)]
enum Allocator {
    /// `cuMemAllocAsync` whatever the device, as alpaka's `allocAsyncBuf` does.
    StreamOrdered,
    /// `cuMemAlloc`, keeping the buffers for later events.
    Caching,
    /// Stream-ordered if the device has memory pools, else caching.
    Auto,
}

/// Clusters made-up calorimeter hits on the first CUDA device.
#[derive(Parser)]
struct Arguments {
    #[arg(long, value_enum, default_value = "auto")]
    allocator: Allocator,
    #[command(flatten)]
    options: pipeline::Options,
}

fn main() -> Result<()> {
    let Arguments { allocator, options } = Arguments::parse();
    let gpu = Gpu::open(include_str!("clue.ptx"))?;
    let caching = match allocator {
        Allocator::StreamOrdered => false,
        Allocator::Caching => true,
        Allocator::Auto => !gpu.has_pools()?,
    };
    eprintln!("allocator: {}", if caching { "caching" } else { "stream-ordered" });
    let streams = (0..STREAMS).map(|_| gpu.stream()).collect::<Result<_>>()?;
    let cache = caching.then(Cache::new);
    pipeline::run(&mut Cuda { gpu, streams, cache }, &options)
}

struct Cuda {
    gpu: Gpu,
    streams: Vec<Stream>,
    /// Absent with the stream-ordered allocator.
    cache: Option<Cache<Address>>,
}

impl Device for Cuda {
    type Buffer = Address;

    fn take_scratch(&mut self, stream: usize, bytes: usize) -> Result<Address> {
        match &mut self.cache {
            Some(cache) => cache.take(bytes).map_or_else(|| self.allocate(bytes), Ok),
            // SAFETY: the streams are never destroyed.
            None => checked("cuMemAllocAsync", unsafe {
                result::malloc_async(self.streams[stream], bytes)
            }),
        }
    }

    fn return_scratch(&mut self, stream: usize, bytes: usize, buffer: Address) -> Result<()> {
        if let Some(cache) = &mut self.cache {
            cache.keep(bytes, buffer);
            return Ok(());
        }
        // SAFETY: the buffer came from this stream, and the pipeline has given it up.
        checked("cuMemFreeAsync", unsafe { result::free_async(buffer, self.streams[stream]) })
    }

    fn allocate(&mut self, bytes: usize) -> Result<Address> {
        // SAFETY: the pipeline writes memory before it reads it.
        checked("cuMemAlloc", unsafe { result::malloc_sync(bytes) })
    }

    fn zero(&self, stream: usize, buffer: &mut Address, bytes: usize) -> Result<()> {
        // SAFETY: the pipeline stays within the buffer.
        checked("cuMemsetD8Async", unsafe {
            result::memset_d8_async(*buffer, 0, bytes, self.streams[stream])
        })
    }

    fn write(&self, stream: usize, buffer: &mut Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the buffer has this size, and the driver stages pageable memory before it returns.
        checked("cuMemcpyHtoDAsync", unsafe {
            result::memcpy_htod_async(*buffer, bytes, self.streams[stream])
        })
    }

    fn read(&self, stream: usize, buffer: &Address, bytes: &mut [u8]) -> Result<()> {
        let stream = self.streams[stream];
        // SAFETY: the buffer has this size, and the copy has ended when `bytes` is given back.
        unsafe {
            checked("cuMemcpyDtoHAsync", result::memcpy_dtoh_async(bytes, *buffer, stream))?;
            checked("cuStreamSynchronize", result::stream::synchronize(stream))
        }
    }

    fn launch(
        &self,
        stream: usize,
        kernel: &str,
        buffers: &[Address; 4],
        count: u32,
    ) -> Result<()> {
        let mut arguments: Vec<*mut c_void> =
            buffers.iter().map(|buffer| ptr::from_ref(buffer).cast_mut().cast()).collect();
        arguments.push(ptr::from_ref(&count).cast_mut().cast());
        // SAFETY: these are the `ARGUMENTS` of clue.cl, and the driver only reads them.
        unsafe { self.gpu.launch(self.streams[stream], kernel, count, &mut arguments) }
    }
}
