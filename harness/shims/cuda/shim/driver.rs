//! The driver beneath the shim, and the questions that the shim itself puts to it.

use tightfit_cuda_abi::{
    Address, AllocationNode, Code, KernelNode, KernelNode2, Ordinal, Ptr, Raw, Text, ask,
    attribute, driver_functions,
};
use tightfit_model::{Bytes, ComputeCapability};

driver_functions! {
    cuDeviceGetCount(count: Ptr<i32>);
    cuDeviceGetUuid(uuid: Ptr<[u8; 16]>, ordinal: Ordinal);
    cuDeviceGetUuid_v2(uuid: Ptr<[u8; 16]>, ordinal: Ordinal);
    cuDeviceGetAttribute(value: Ptr<i32>, which: u32, ordinal: Ordinal);
    cuDeviceGetMemPool(pool: Ptr<Raw>, ordinal: Ordinal);
    cuMemPoolDestroy(pool: Raw);
    cuDevicePrimaryCtxGetState(ordinal: Ordinal, flags: Ptr<u32>, active: Ptr<i32>);
    cuCtxGetCurrent(context: Ptr<Raw>);
    cuCtxGetDevice(ordinal: Ptr<Ordinal>);
    cuCtxPushCurrent_v2(context: Raw);
    cuCtxPopCurrent_v2(context: Ptr<Raw>);
    cuMemGetInfo_v2(free: Ptr<u64>, total: Ptr<u64>);
    cuStreamIsCapturing(stream: Raw, status: Ptr<u32>);
    cuFuncGetAttribute(value: Ptr<i32>, which: u32, function: Raw);
    cuFuncGetModule(module: Ptr<Raw>, function: Raw);
    cuFuncGetName(name: Ptr<Text>, function: Raw);
    cuLibraryUnload(library: Raw);
    cuKernelGetAttribute(value: Ptr<i32>, which: u32, kernel: Raw, ordinal: Ordinal);
    cuKernelGetLibrary(library: Ptr<Raw>, kernel: Raw);
    cuKernelGetName(name: Ptr<Text>, kernel: Raw);
    cuGraphGetNodes(graph: Raw, nodes: Ptr<Raw>, count: Ptr<usize>);
    cuGraphGetEdges(graph: Raw, from: Ptr<Raw>, to: Ptr<Raw>, count: Ptr<usize>);
    cuGraphGetEdges_v2(graph: Raw, from: Ptr<Raw>, to: Ptr<Raw>, data: Ptr<u64>, count: Ptr<usize>);
    cuGraphNodeGetType(node: Raw, kind: Ptr<u32>);
    cuGraphKernelNodeGetParams(node: Raw, out: Ptr<KernelNode>);
    cuGraphKernelNodeGetParams_v2(node: Raw, out: Ptr<KernelNode2>);
    cuGraphChildGraphNodeGetGraph(node: Raw, graph: Ptr<Raw>);
    cuGraphMemAllocNodeGetParams(node: Raw, out: Ptr<AllocationNode>);
    cuGraphMemFreeNodeGetParams(node: Raw, out: Ptr<Address>);
}

/// The driver's handle for this thread's context, or 0.
#[inline]
pub fn current_context() -> Raw {
    ask(cuCtxGetCurrent).unwrap_or(0)
}

pub fn function_attribute(which: u32, raw: Raw, kernel_on: Option<Ordinal>) -> Result<Bytes, Code> {
    let value = ask(|value| match kernel_on {
        Some(ordinal) => cuKernelGetAttribute(value, which, raw, ordinal),
        None => cuFuncGetAttribute(value, which, raw),
    });
    Ok(Bytes(value?.max(0) as u64))
}

pub fn host_architecture(ordinal: Ordinal) -> Result<ComputeCapability, Code> {
    let read = |which| host_attribute(which, ordinal);
    Ok(ComputeCapability { major: read(attribute::MAJOR)?, minor: read(attribute::MINOR)? })
}

pub fn host_attribute(which: u32, ordinal: Ordinal) -> Result<u32, Code> {
    Ok(ask(|value| cuDeviceGetAttribute(value, which, ordinal))? as u32)
}
