//! Public reports of many kinds, each reconstructed as the few driver calls that matter.

mod cupy_pool;
mod dask_on_mig;
mod driver;
mod driver_pool;
mod filecoin_co_tenant;
mod icicle_msm;
mod jax_fraction;
mod llama_reserve;
mod nanovdb_pools;
mod nemo_unified;
mod pytorch_fragments;
mod pytorch_on_mig;
mod risc0_segment;
mod tensorflow_context;
mod triton_shared;
mod vllm_servers;
mod wsl_pinned;

use anyhow::Result;
use clap::Parser;

/// Makes the calls of one public report on the first GPU.
#[derive(Parser)]
enum Report {
    /// A segment's working set
    Risc0Segment,
    /// Scratch space that grows with the batch
    IcicleMsm(icicle_msm::Options),
    /// A context and nothing else
    TensorflowContext,
    /// A share of free memory, then a library's workspace
    JaxFraction(jax_fraction::Options),
    /// A deleted array that the program's own pool keeps
    CupyPool(cupy_pool::Options),
    /// Freed memory that the driver's pool keeps
    DriverPool(driver_pool::Options),
    /// A large request to a pool full of holes
    PytorchFragments(pytorch_fragments::Options),
    /// OpenCL buffers sized from the whole card
    FilecoinCoTenant,
    /// Two servers that measure themselves by the card's free memory
    VllmServers(vllm_servers::Pair),
    /// One of those servers
    VllmServer(vllm_servers::Server),
    /// Stream-ordered allocation
    NanovdbPools(nanovdb_pools::Options),
    /// Address space for a pool on each backend
    LlamaReserve(llama_reserve::Options),
    /// NVML's memory query on a MIG slice
    DaskOnMig(dask_on_mig::Options),
    /// NVML's process list, for an out-of-memory message
    PytorchOnMig,
    /// NVML's memory query on unified memory
    NemoUnified(nemo_unified::Options),
    /// Pinned host memory
    WslPinned(wsl_pinned::Options),
    /// A kernel with much shared memory
    TritonShared(triton_shared::Options),
}

fn main() -> Result<()> {
    match Report::parse() {
        Report::Risc0Segment => risc0_segment::run(),
        Report::IcicleMsm(options) => icicle_msm::run(&options),
        Report::TensorflowContext => tensorflow_context::run(),
        Report::JaxFraction(options) => jax_fraction::run(&options),
        Report::CupyPool(options) => cupy_pool::run(&options),
        Report::DriverPool(options) => driver_pool::run(&options),
        Report::PytorchFragments(options) => pytorch_fragments::run(&options),
        Report::FilecoinCoTenant => filecoin_co_tenant::run(),
        Report::VllmServers(pair) => pair.run(),
        Report::VllmServer(server) => server.run(),
        Report::NanovdbPools(options) => nanovdb_pools::run(&options),
        Report::LlamaReserve(options) => llama_reserve::run(&options),
        Report::DaskOnMig(options) => dask_on_mig::run(&options),
        Report::PytorchOnMig => pytorch_on_mig::run(),
        Report::NemoUnified(options) => nemo_unified::run(&options),
        Report::WslPinned(options) => wsl_pinned::run(&options),
        Report::TritonShared(options) => triton_shared::run(&options),
    }
}
