//! The driver's functions that the runtime calls by name. Hooked ones go through the shim.

use tightfit_cuda_abi::{
    Address, ArrayShape, Code, CopyShape, FillShape, IpcHandle, KernelNode, Ordinal, Ptr, Raw,
    Text, TextBuffer,
};
use tightfit_model::LibraryPart;
/// `dim3`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Dimensions(pub [u32; 3]);

/// `cudaLaunchConfig_t`. The driver reads the lower half of `shared`, and the rest is alike.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Config {
    pub grid: Dimensions,
    pub block: Dimensions,
    pub shared: usize,
    pub stream: Raw,
    pub attributes: Raw,
    pub attribute_count: u32,
}

tightfit_cuda_abi::driver_functions! {
    cuInit(flags: u32);
    cuGetErrorString(code: Code, text: Ptr<Raw>);
    cuGetProcAddress_v2(name: Text, found: Ptr<Raw>, version: u32, flags: u64, why: Ptr<u32>);
    cuDeviceGet(device: Ptr<Ordinal>, ordinal: Ordinal);
    cuDeviceGetName(name: TextBuffer, length: i32, device: Ordinal);
    cuDeviceGetUuid_v2(uuid: Ptr<[u8; 16]>, device: Ordinal);
    cuDeviceGetAttribute(value: Ptr<i32>, which: u32, device: Ordinal);
    cuDeviceTotalMem_v2(total: Ptr<usize>, device: Ordinal);
    cuCtxEnablePeerAccess(peer: Raw, flags: u32);
    cuCtxDisablePeerAccess(peer: Raw);
    cuDevicePrimaryCtxRetain(context: Ptr<Raw>, device: Ordinal);
    cuDevicePrimaryCtxReset_v2(device: Ordinal);
    cuDevicePrimaryCtxGetState(device: Ordinal, flags: Ptr<u32>, active: Ptr<i32>);
    cuDevicePrimaryCtxSetFlags_v2(device: Ordinal, flags: u32);
    cuCtxGetDevice(device: Ptr<Ordinal>);
    cuCtxGetCurrent(context: Ptr<Raw>);
    cuCtxSetCurrent(context: Raw);
    cuStreamCreate(stream: Ptr<Raw>, flags: u32);
    cuEventCreate(event: Ptr<Raw>, flags: u32);
    cuIpcOpenMemHandle_v2(address: Ptr<Address>, handle: IpcHandle, flags: u32);
    cuIpcOpenEventHandle(event: Ptr<Raw>, handle: IpcHandle);

    cuMemAlloc_v2(address: Ptr<Address>, size: usize);
    cuMemAllocManaged(address: Ptr<Address>, size: usize, flags: u32);
    cuMemAllocPitch_v2(address: Ptr<Address>, pitch: Ptr<usize>, width: usize, height: usize, element: u32);
    cuArray3DCreate_v2(array: Ptr<Raw>, shape: Ptr<ArrayShape>);
    cuArray3DGetDescriptor_v2(shape: Ptr<ArrayShape>, array: Raw);
    cuArrayDestroy(array: Raw);
    cuMipmappedArrayCreate(array: Ptr<Raw>, shape: Ptr<ArrayShape>, levels: u32);
    cuMipmappedArrayDestroy(array: Raw);
    cuTexObjectCreate(texture: Ptr<Raw>, resource: Ptr<u8>, sampling: Ptr<u8>, view: Ptr<u8>);
    cuSurfObjectCreate(surface: Ptr<Raw>, resource: Ptr<u8>);

    cuMemsetD2D8_v2(to: Address, pitch: usize, value: u8, width: usize, height: usize);
    cuMemsetD2D8Async(to: Address, pitch: usize, value: u8, width: usize, height: usize, stream: Raw);
    cuGraphAddMemsetNode(node: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, fill: Ptr<FillShape>, context: Raw);
    cuGraphExecMemsetNodeSetParams(executable: Raw, node: Raw, fill: Ptr<FillShape>, context: Raw);

    cuPointerGetAttribute(value: Ptr<Raw>, which: u32, address: Address);
    tightfit_skip_call(call: Ptr<&'static str>, words: Ptr<Raw>, count: usize, stream: Raw);
    tightfit_take_library(call: Ptr<&'static str>, context: Raw, part: LibraryPart, id: Ptr<u64>);
    tightfit_need_floats(call: Ptr<&'static str>, context: Raw, bits: u32);
    tightfit_need_library(call: Ptr<&'static str>, context: Raw, cuda: u32);
    tightfit_take_workspace(call: Ptr<&'static str>, context: Raw, size: u64, id: Ptr<u64>);
    tightfit_give_back_library(call: Ptr<&'static str>, id: u64);

    cuLibraryUnload(library: Raw);
    cuLibraryGetKernel(kernel: Ptr<Raw>, library: Raw, name: Text);
    cuLibraryGetGlobal(address: Ptr<Address>, size: Ptr<usize>, library: Raw, name: Text);
    cuLibraryGetManaged(address: Ptr<Address>, size: Ptr<usize>, library: Raw, name: Text);
    cuKernelGetFunction(function: Ptr<Raw>, kernel: Raw);
    cuKernelSetAttribute(which: u32, value: i32, kernel: Raw, device: Ordinal);
    cuFuncGetAttribute(value: Ptr<i32>, which: u32, function: Raw);
    cuGraphKernelNodeGetParams(node: Raw, kernel: Ptr<KernelNode>);

    @unsafe
    cuLaunchKernelEx(config: Ptr<Config>, function: Raw, arguments: Ptr<Raw>, extra: Ptr<Raw>);
    cuLaunchKernel(function: Raw, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared: u32, stream: Raw, arguments: Ptr<Raw>, extra: Ptr<Raw>);
    cuLaunchCooperativeKernel(function: Raw, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared: u32, stream: Raw, arguments: Ptr<Raw>);
    cuGraphAddKernelNode(node: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, kernel: Ptr<KernelNode>);
    cuGraphKernelNodeSetParams(node: Raw, kernel: Ptr<KernelNode>);
    cuGraphExecKernelNodeSetParams(executable: Raw, node: Raw, kernel: Ptr<KernelNode>);
    cuPointerGetAttributes(count: u32, which: Ptr<u32>, values: Ptr<Raw>, address: Address);
    cuMemcpy3D_v2(copy: Ptr<CopyShape>);
    cuMemcpy3DAsync_v2(copy: Ptr<CopyShape>, stream: Raw);
    cuGraphAddMemcpyNode(node: Ptr<Raw>, graph: Raw, after: Ptr<Raw>, count: usize, copy: Ptr<CopyShape>, context: Raw);
    cuGraphMemcpyNodeSetParams(node: Raw, copy: Ptr<CopyShape>);
    cuGraphExecMemcpyNodeSetParams(executable: Raw, node: Raw, copy: Ptr<CopyShape>, context: Raw);
    cuMemcpy(to: Address, from: Address, size: usize);
    cuLibraryLoadData(library: Ptr<Raw>, image: Raw, a: Raw, b: Raw, c: u32, d: Raw, e: Raw, f: u32);
}
