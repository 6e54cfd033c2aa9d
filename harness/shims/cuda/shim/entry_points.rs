// Every hooked entry point: its exports, its signature in `cuda.h`, and what it does. The exports,
// their forwarding and the manual's table all come from this list.

entry_points! { |call|
    "The way in" {
        cuInit(flags: u32) => query::start(call);
        cuGetProcAddress(name: Text, out: Ptr<*const c_void>, version: i32, flags: u64)
            => lookup::get_address(call, ALL, name, out, version);
        cuGetProcAddress_v2(name: Text, out: Ptr<*const c_void>, version: i32, flags: u64, status: Raw)
            => lookup::get_address(call, ALL, name, out, version);
    }

    "Identity" {
        cuDriverGetVersion(out: Ptr<u32>) => version::read(call, out);
        cuDeviceGetCount(count: Raw) => query::unchanged(call);
        cuDeviceGet(out: Raw, ordinal: Ordinal) => query::unchanged(call);
        cuDeviceGetName(name: TextBuffer, length: i32, ordinal: Ordinal)
            => query::name(call, name, length, ordinal);
        cuDeviceGetUuid | cuDeviceGetUuid_v2(uuid: Ptr<[u8; 16]>, ordinal: Ordinal)
            => query::uuid(call, uuid, ordinal);
        cuDeviceGetPCIBusId(text: TextBuffer, length: i32, ordinal: Ordinal)
            => query::bus_id(call, text, length, ordinal);
        cuDeviceGetByPCIBusId(out: Ptr<Ordinal>, text: Text) => query::at_bus_id(call, out, text);
        cuDeviceGetAttribute(value: Ptr<i32>, which: u32, ordinal: Ordinal)
            => query::attribute(call, value, which, ordinal);
        cuDeviceComputeCapability(major: Raw, minor: Raw, ordinal: Ordinal)
            => query::compute_capability(call, ordinal);
        cuDeviceGetDevResource(ordinal: Ordinal, resource: Ptr<query::Resource>, kind: u32)
            => query::resource(call, ordinal, resource, kind);
        cuDeviceTotalMem(total: Ptr<u32>, ordinal: Ordinal) => query::total(call, total, ordinal);
        cuDeviceTotalMem_v2(total: Ptr<u64>, ordinal: Ordinal) => query::total(call, total, ordinal);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: Ptr<i32>, function: Raw, threads: i32, shared: u64)
            => block::active_blocks(call, blocks, function, threads, shared),
            unless |_| block::occupancy_is_the_targets();
        cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks: Ptr<i32>, function: Raw, threads: i32, shared: u64, flags: u32)
            => block::active_blocks(call, blocks, function, threads, shared),
            unless |_| block::occupancy_is_the_targets();
        cuOccupancyMaxPotentialBlockSize(grid: Ptr<i32>, size: Ptr<i32>, function: Raw, sizer: SharedSizer, shared: u64, limit: i32)
            => block::suggest_grid(call, [grid, size], function, sizer, shared);
        cuOccupancyMaxPotentialBlockSizeWithFlags(grid: Ptr<i32>, size: Ptr<i32>, function: Raw, sizer: SharedSizer, shared: u64, limit: i32, flags: u32)
            => block::suggest_grid(call, [grid, size], function, sizer, shared);
        cuMemGetInfo(free: Ptr<u32>, total: Ptr<u32>) => query::memory(call, free, total);
        cuMemGetInfo_v2(free: Ptr<u64>, total: Ptr<u64>) => query::memory(call, free, total);
    }

    "Peers" {
        cuDeviceCanAccessPeer(can: Ptr<i32>, from: Ordinal, to: Ordinal)
            => peer::attribute(call, can, peer::ACCESS, from, to);
        cuDeviceGetP2PAttribute(value: Ptr<i32>, which: u32, from: Ordinal, to: Ordinal)
            => peer::attribute(call, value, which, from, to);
        cuCtxEnablePeerAccess(raw: Raw, flags: u32) => peer::enable(call, raw);
    }

    "Contexts, streams and events" {
        cuCtxCreate | cuCtxCreate_v2(out: Ptr<Raw>, flags: u32, ordinal: Ordinal)
            => lifetime::create(call, out, ordinal);
        cuCtxCreate_v3(out: Ptr<Raw>, affinities: Raw, count: i32, flags: u32, ordinal: Ordinal)
            => lifetime::create(call, out, ordinal);
        cuCtxCreate_v4(out: Ptr<Raw>, parameters: Raw, flags: u32, ordinal: Ordinal)
            => lifetime::create(call, out, ordinal);
        cuCtxDestroy | cuCtxDestroy_v2(raw: Raw) => lifetime::destroy(call, raw);
        cuDevicePrimaryCtxRetain(out: Ptr<Raw>, ordinal: Ordinal) => lifetime::retain(call, out, ordinal);
        cuDevicePrimaryCtxRelease | cuDevicePrimaryCtxRelease_v2(ordinal: Ordinal)
            => lifetime::release(call, ordinal, false);
        cuDevicePrimaryCtxReset | cuDevicePrimaryCtxReset_v2(ordinal: Ordinal)
            => lifetime::release(call, ordinal, true);
        cuCtxSetLimit(which: u32, value: u64) => lifetime::set_limit(call, which, value);
        cuCtxGetLimit(value: Ptr<u64>, which: u32) => lifetime::limit(call, value, which);
        cuStreamCreate(out: Ptr<Raw>, flags: u32) => lifetime::create_stream(call, out);
        cuStreamCreateWithPriority(out: Ptr<Raw>, flags: u32, priority: i32)
            => lifetime::create_stream(call, out);
        cuStreamDestroy | cuStreamDestroy_v2(stream: Raw) => lifetime::destroy_stream(call, stream);
        cuEventCreate(out: Raw, flags: u32) => uncharged::create_event(call), unless |_| uncharged::add_event();
        cuEventDestroy | cuEventDestroy_v2(event: Raw) => query::unchanged(call), unless |_| uncharged::remove_event();
    }

    "Plain memory and arrays" {
        cuMemAlloc_v2(out: Ptr<Address>, size: u64) => memory::allocate(call, out, size);
        cuMemAllocPitch_v2(out: Ptr<Address>, pitch: Raw, width: u64, height: u64, element: u32)
            => memory::allocate_pitched(call, out, width, height, element);
        cuMemFree_v2(address: Address) => memory::free(call, address);
        cuArrayCreate_v2(out: Ptr<Raw>, shape: Ptr<FlatArray>)
            => array::create(call, out, shape.get()?.into(), 1);
        cuArray3DCreate_v2(out: Ptr<Raw>, shape: Ptr<ArrayShape>)
            => array::create(call, out, shape.get()?, 1);
        cuMipmappedArrayCreate(out: Ptr<Raw>, shape: Ptr<ArrayShape>, levels: u32)
            => array::create(call, out, shape.get()?, levels);
        cuArrayDestroy | cuMipmappedArrayDestroy(raw: Raw) => array::destroy(call, raw);
    }

    "Managed and pinned memory" {
        cuMemAllocManaged(out: Ptr<Address>, size: u64, flags: u32) => memory::manage(call, out, size);
        cuMemPrefetchAsync | cuMemPrefetchAsync_ptsz(address: Address, size: u64, to: Ordinal, stream: Raw)
            => memory::prefetch(call);
        cuMemPrefetchAsync_v2 | cuMemPrefetchAsync_v2_ptsz(address: Address, size: u64, to: Location, flags: u32, stream: Raw)
            => memory::prefetch(call);
        cuMemPrefetchBatchAsync | cuMemPrefetchBatchAsync_ptsz
            | cuMemDiscardAndPrefetchBatchAsync | cuMemDiscardAndPrefetchBatchAsync_ptsz(
            addresses: Raw, sizes: Raw, count: u64, places: Raw, starts: Raw, place_count: u64, flags: u64, stream: Raw
        ) => memory::prefetch(call);
        cuMemAdvise(address: Address, size: u64, advice: u32, ordinal: Ordinal)
            => memory::advise(call, advice, (ordinal >= 0).then_some(ordinal));
        cuMemAdvise_v2(address: Address, size: u64, advice: u32, place: Location)
            => memory::advise(call, advice, (place.kind == LOCATION_DEVICE).then_some(place.id));
        cuMemAllocHost_v2(out: Ptr<Address>, size: u64) => memory::pin(call, size, || out.get());
        cuMemHostAlloc(out: Ptr<Address>, size: u64, flags: u32) => memory::pin(call, size, || out.get());
        cuMemHostRegister | cuMemHostRegister_v2(address: Address, size: u64, flags: u32)
            => memory::pin(call, size, || Ok(address));
        cuMemFreeHost | cuMemHostUnregister(address: Address) => memory::free(call, address);
    }

    "Pools" {
        cuMemAllocAsync | cuMemAllocAsync_ptsz(out: Ptr<Address>, size: u64, stream: Raw)
            => pool::allocate(call, out, size, None, stream);
        cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz(out: Ptr<Address>, size: u64, raw: Raw, stream: Raw)
            => pool::allocate(call, out, size, Some(raw), stream);
        cuMemFreeAsync | cuMemFreeAsync_ptsz(address: Address, stream: Raw)
            => pool::free(call, address, stream);
        cuDeviceGetDefaultMemPool | cuDeviceGetMemPool(out: Ptr<Raw>, ordinal: Ordinal)
            => pool::obtain(call, out, pool::on_device(ordinal), 0);
        cuMemGetDefaultMemPool | cuMemGetMemPool(out: Ptr<Raw>, location: Ptr<Location>, kind: u32)
            => pool::obtain(call, out, pool::at(location.get()?, kind), 0);
        cuMemPoolCreate(out: Ptr<Raw>, properties: Ptr<PoolProperties>)
            => pool::obtain(call, out, properties.get()?.placement, properties.get()?.max_size);
        cuDeviceSetMemPool(ordinal: Ordinal, raw: Raw) => pool::choose(call);
        cuMemSetMemPool(location: Raw, kind: u32, raw: Raw) => pool::choose(call);
        cuMemPoolDestroy(raw: Raw) => pool::destroy(call, raw);
        cuMemPoolTrimTo(raw: Raw, keep: u64) => pool::trim(call, raw, keep);
        cuMemPoolSetAttribute(raw: Raw, which: u32, value: Ptr<u64>)
            => pool::set_attribute(call, raw, which, value);
        cuMemPoolGetAttribute(raw: Raw, which: u32, value: Ptr<u64>)
            => pool::attribute(call, raw, which, value);
        cuStreamSynchronize | cuStreamSynchronize_ptsz(stream: Raw) => pool::synchronize_stream(call, stream);
        cuEventSynchronize(event: Raw) => pool::synchronize(call, 0);
        cuCtxSynchronize() => pool::synchronize_context(call, 0);
        cuCtxSynchronize_v2(raw: Raw) => pool::synchronize_context(call, raw);
    }

    "Virtual memory" {
        cuMemGetAllocationGranularity(out: Raw, placement: Ptr<Placement>, option: u32)
            => virtual_memory::granularity(call, placement.get()?);
        cuMemAddressReserve(out: Ptr<Address>, size: u64, alignment: u64, near: Address, flags: u64)
            => virtual_memory::reserve(call, out, size);
        cuMemAddressFree(address: Address, size: u64) => virtual_memory::unreserve(call, address);
        cuMemCreate(out: Ptr<Raw>, size: u64, placement: Ptr<Placement>, flags: u64)
            => virtual_memory::create(call, out, size, placement.get()?);
        cuMemRelease(raw: Raw) => virtual_memory::release(call, raw);
        cuMemRetainAllocationHandle(out: Ptr<Raw>, address: Address)
            => virtual_memory::retain(call, out, address);
        cuMemMap(address: Address, size: usize, offset: u64, raw: Raw, flags: u64)
            => virtual_memory::map(call, address, size, raw);
        cuMemUnmap(address: Address, size: usize) => virtual_memory::unmap(call, address, size);
        cuMemExportToShareableHandle(out: Raw, raw: Raw, kind: u32, flags: u64) => virtual_memory::export(call, raw);
        cuMemImportFromShareableHandle(out: Raw, handle: Raw, kind: u32) => virtual_memory::import(call);
    }

    "Modules and libraries" {
        cuModuleLoad(out: Ptr<Raw>, path: Text) => module::load(call, out, state::ModuleImage::of_file(path), false);
        cuModuleLoadData | cuModuleLoadFatBinary(out: Ptr<Raw>, image: state::ImagePointer)
            => module::load(call, out, image.read(), image.is_built_in());
        cuModuleLoadDataEx(out: Ptr<Raw>, image: state::ImagePointer, count: u32, options: Raw, values: Raw)
            => module::load(call, out, image.read(), image.is_built_in());
        cuLibraryLoadData(
            out: Ptr<Raw>, image: state::ImagePointer, jit: Raw, jit_values: Raw, jit_count: u32,
            options: Ptr<u32>, values: Ptr<usize>, count: u32
        ) => module::load_library(call, out, image.read_unless_kept(options, values, count), image.is_built_in());
        cuLibraryLoadFromFile(
            out: Ptr<Raw>, path: Text, jit: Raw, jit_values: Raw, jit_count: u32,
            options: Raw, values: Raw, count: u32
        ) => module::load_library(call, out, state::ModuleImage::of_file(path), false);
        cuLinkAddData | cuLinkAddData_v2(
            link: Raw, kind: u32, data: Ptr<u8>, size: usize, name: Raw, count: u32, options: Raw, values: Raw
        ) => version::link_data(call, kind, data, size);
        cuLinkAddFile | cuLinkAddFile_v2(link: Raw, kind: u32, path: Text, count: u32, options: Raw, values: Raw)
            => version::link_file(call, kind, path);
        cuModuleUnload | cuLibraryUnload(raw: Raw) => module::unload(call, raw);
        cuModuleGetFunction(out: Ptr<Raw>, raw: Raw, name: Text) => launch::get_function(call, out, raw, name);
        cuLibraryGetKernel(out: Ptr<Raw>, raw: Raw, name: Text) => launch::get_kernel(call, out, raw, name);
        cuKernelGetFunction(out: Ptr<Raw>, kernel: Raw) => launch::kernel_to_function(call, out, kernel);
        cuFuncLoad(function: Raw) => launch::load_function(call, function);
        cuLibraryGetModule(out: Ptr<Raw>, raw: Raw) => module::library_to_module(call, out, raw);
        cuModuleGetGlobal_v2(out: Raw, size: Ptr<u64>, raw: Raw, name: Text)
            => module::get_global(call, size, raw, name);
        cuLibraryGetGlobal | cuLibraryGetManaged(out: Raw, size: Raw, raw: Raw, name: Raw)
            => module::use_library(call, raw);
        cuLibraryGetUnifiedFunction(out: Raw, raw: Raw, name: Raw) => module::use_library(call, raw);
    }

    "Launches" {
        cuLaunchKernel | cuLaunchKernel_ptsz(
            function: Raw, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared: u32,
            stream: Raw, arguments: Raw, extra: Raw
        ) => launch::launch(call, function, stream, Geometry { grid: [x, y, z], block: [i, j, k], shared }),
            unless |own| launch_cache::contains(function, hook::stream_meant(stream, own), i.saturating_mul(j).saturating_mul(k));
        cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
            function: Raw, x: u32, y: u32, z: u32, i: u32, j: u32, k: u32, shared: u32,
            stream: Raw, arguments: Raw
        ) => launch::cooperative(call, function, stream, Geometry { grid: [x, y, z], block: [i, j, k], shared });
        cuLaunchKernelEx | cuLaunchKernelEx_ptsz(config: Ptr<LaunchConfig>, function: Raw, arguments: Raw, extra: Raw)
            => launch::configured(call, function, config.get()?),
            unless |own| launch::is_plain_and_settled(function, config, own);
        cuLaunch(function: Raw) => launch::launch(call, function, 0, Geometry::default());
        cuLaunchGrid(function: Raw, width: i32, height: i32) => launch::launch(call, function, 0, Geometry::default());
        cuLaunchGridAsync(function: Raw, width: i32, height: i32, stream: Raw)
            => launch::launch(call, function, stream, Geometry::default());
        cuFuncSetAttribute(function: Raw, which: u32, value: i32)
            => architecture::set_attribute(call, function, None, which, value);
        cuKernelSetAttribute(which: u32, value: i32, kernel: Raw, ordinal: Ordinal)
            => architecture::set_attribute(call, kernel, Some(ordinal), which, value);
    }

    "Graphs" {
        cuGraphInstantiate | cuGraphInstantiate_v2(out: Ptr<Raw>, raw: Raw, failed: Raw, log: Raw, length: u64)
            => graph::instantiate(call, out, raw, 0);
        cuGraphInstantiateWithFlags(out: Ptr<Raw>, raw: Raw, flags: u64)
            => graph::instantiate(call, out, raw, flags);
        cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz(out: Ptr<Raw>, raw: Raw, flags: Ptr<u64>)
            => graph::instantiate(call, out, raw, flags.get()?);
        cuGraphLaunch | cuGraphLaunch_ptsz(executable: Raw, stream: Raw) => graph::launch(call, executable);
        cuGraphUpload | cuGraphUpload_ptsz(executable: Raw, stream: Raw) => graph::upload(call, executable);
        cuGraphExecUpdate(executable: Raw, raw: Raw, failed: Raw, result: Raw)
            => graph::replace(call, executable, raw);
        cuGraphExecUpdate_v2(executable: Raw, raw: Raw, result: Raw) => graph::replace(call, executable, raw);
        cuGraphExecKernelNodeSetParams(executable: Raw, node: Raw, kernel: Ptr<KernelNode>)
            => graph::set_kernel(call, executable, kernel.get()?.into());
        cuGraphExecKernelNodeSetParams_v2(executable: Raw, node: Raw, kernel: Ptr<KernelNode2>)
            => graph::set_kernel(call, executable, kernel.get()?);
        cuGraphExecChildGraphNodeSetParams(executable: Raw, node: Raw, child: Raw)
            => graph::set_child(call, executable, child);
        cuGraphExecNodeSetParams(executable: Raw, node: Raw, any: Ptr<AnyNode>)
            => graph::set_node(call, executable, any);
        cuGraphExecDestroy(executable: Raw) => graph::destroy(call, executable);
        cuGraphAddMemAllocNode(out: Raw, raw: Raw, after: Raw, count: u64, node: Ptr<AllocationNode>)
            => graph::add_allocation(call, node.get()?);
        cuGraphAddNode(out: Raw, raw: Raw, after: Raw, count: u64, any: Ptr<AnyNode>)
            => graph::add_node(call, any);
        cuGraphAddNode_v2 | cuGraphAddNode_v3(out: Raw, raw: Raw, after: Raw, data: Raw, count: u64, any: Ptr<AnyNode>)
            => graph::add_node(call, any);
        cuDeviceGraphMemTrim(ordinal: Ordinal) => graph::trim(call, ordinal);
        cuDeviceGetGraphMemAttribute(ordinal: Ordinal, which: u32, value: Ptr<u64>)
            => graph::attribute(call, ordinal, which, value);
        cuDeviceSetGraphMemAttribute(ordinal: Ordinal, which: u32, value: Raw)
            => graph::reset_attribute(call, ordinal, which);
    }

    "Not modelled: the 32-bit interface" {
        cuMemAlloc | cuMemAllocHost(out: Raw, size: u32) => hook::unmodelled(call);
        cuMemAllocPitch(out: Raw, pitch: Raw, width: u32, height: u32, element: u32) => hook::unmodelled(call);
        cuArrayCreate | cuArray3DCreate(out: Raw, shape: Raw) => hook::unmodelled(call);
    }

    "Not modelled: memory that another API or process took" {
        cuImportExternalMemory(out: Raw, description: Raw) => hook::unmodelled(call);
        cuMemPoolImportFromShareableHandle(out: Raw, handle: Raw, kind: u32, flags: u64) => hook::unmodelled(call);
        cuGraphicsGLRegisterBuffer(out: Raw, buffer: u32, flags: u32) => hook::unmodelled(call);
        cuGraphicsGLRegisterImage(out: Raw, image: u32, target: u32, flags: u32) => hook::unmodelled(call);
        cuGraphicsEGLRegisterImage(out: Raw, image: Raw, flags: u32) => hook::unmodelled(call);
        cuGraphicsVDPAURegisterVideoSurface | cuGraphicsVDPAURegisterOutputSurface(out: Raw, surface: u32, flags: u32)
            => hook::unmodelled(call);
        cuGLRegisterBufferObject(buffer: u32) => hook::unmodelled(call);
        cuEGLStreamConsumerConnect(out: Raw, stream: Raw) => hook::unmodelled(call);
        cuEGLStreamConsumerConnectWithFlags(out: Raw, stream: Raw, flags: u32) => hook::unmodelled(call);
        cuCheckpointProcessRestore(process: i32, arguments: Raw) => hook::unmodelled(call);
    }

    "Not modelled: no recording shows what it takes" {
        cuGreenCtxCreate(out: Raw, resources: Raw, ordinal: Ordinal, flags: u32) => hook::unmodelled(call);
        cuMulticastCreate(out: Raw, properties: Raw) => hook::unmodelled(call);
        cuLogicalEndpointCreate(id: u32, properties: Raw) => hook::unmodelled(call);
        cuMemMapArrayAsync | cuMemMapArrayAsync_ptsz(list: Raw, count: u32, stream: Raw) => hook::unmodelled(call);
        cuLaunchCooperativeKernelMultiDevice(list: Raw, count: u32, flags: u32) => hook::unmodelled(call);
        cuGraphConditionalHandleCreate(out: Raw, raw: Raw, context: Raw, value: u32, flags: u32)
            => hook::unmodelled(call);
    }
}
