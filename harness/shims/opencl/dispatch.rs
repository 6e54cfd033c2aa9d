// The one list of entry points: each one's slot in `cl_icd_dispatch`, its arguments, and its hook.
// `driver.rs` makes the calls to the driver from it, and `hooks.rs` makes the hooks.

entry_points! {
    hooked {
        1 query clGetPlatformInfo(platform: Id, name: u32) |reply| => identity::platform_info(platform, name, reply);
        2 status clGetDeviceIDs(_platform: Id, kind: u64, room: u32, list: *mut Id, count: *mut u32)
            => abi::reply_list(identity::devices_of_type(kind)?, room, list, count, abi::DEVICE_NOT_FOUND);
        3 query clGetDeviceInfo(device: Id, name: u32) |reply| => identity::device_info(device, name, reply);
        93 status clCreateSubDevices(_device: Id, _how: Data, _room: u32, _list: Data, _count: Data) => Err(abi::INVALID_VALUE);
        107 pointer clGetExtensionFunctionAddressForPlatform(platform: Id, name: *const c_char) => extension(platform, name);

        4 create clCreateContext(properties: Data, count: u32, devices: *const Id, notify: Data, data: Data)
            => context::create("clCreateContext", properties, abi::items(devices, count), notify, data);
        5 create clCreateContextFromType(properties: Data, kind: u64, notify: Data, data: Data)
            => context::create_from_type(properties, kind, notify, data);
        6 status clRetainContext(id: Id) => context::retain(id, real::clRetainContext);
        7 status clReleaseContext(id: Id) => context::release("clReleaseContext", id, real::clReleaseContext);
        9 create clCreateCommandQueue(context: Id, device: Id, flags: u64)
            => context::add_queue(context, device, real::clCreateCommandQueue(context, device, flags)?);
        123 create clCreateCommandQueueWithProperties(context: Id, device: Id, properties: Data)
            => context::add_queue(context, device, real::clCreateCommandQueueWithProperties(context, device, properties)?);
        10 status clRetainCommandQueue(id: Id) => context::retain(id, real::clRetainCommandQueue);
        11 status clReleaseCommandQueue(id: Id) => context::release("clReleaseCommandQueue", id, real::clReleaseCommandQueue);
        84 create clCreateUserEvent(context: Id) => command::add_user_event(real::clCreateUserEvent(context)?);
        85 status clSetUserEventStatus(event: Id, status: i32) => command::set_user_event(event, status);
        47 status clFinish(queue: Id) => command::check_host("clFinish", Bytes::ZERO, real::clFinish(queue));

        14 create clCreateBuffer(context: Id, flags: u64, size: usize, host: Data)
            => memory::create_buffer("clCreateBuffer", context, flags, size, host, |flags, size, host| real::clCreateBuffer(context, flags, size, host));
        146 create clCreateBufferWithProperties(context: Id, properties: Data, flags: u64, size: usize, host: Data)
            => memory::create_buffer("clCreateBufferWithProperties", context, flags, size, host,
                |flags, size, host| real::clCreateBufferWithProperties(context, properties, flags, size, host));
        82 create clCreateSubBuffer(parent: Id, flags: u64, kind: u32, region: Sizes) => memory::create_sub_buffer(parent, flags, kind, region);
        96 create clCreateImage(context: Id, flags: u64, format: Data, description: *const ImageDescription, host: Data)
            => image::create("clCreateImage", context, flags, format, description.as_ref().copied(), host);
        147 create clCreateImageWithProperties(context: Id, _properties: Data, flags: u64, format: Data, description: *const ImageDescription, host: Data)
            => image::create("clCreateImageWithProperties", context, flags, format, description.as_ref().copied(), host);
        15 create clCreateImage2D(context: Id, flags: u64, format: Data, width: usize, height: usize, row_pitch: usize, host: Data)
            => image::create("clCreateImage2D", context, flags, format,
                Some(ImageDescription { kind: image::FLAT, width, height, row_pitch, ..Default::default() }), host);
        16 create clCreateImage3D(context: Id, flags: u64, format: Data, width: usize, height: usize, depth: usize, row_pitch: usize, slice_pitch: usize, host: Data)
            => image::create("clCreateImage3D", context, flags, format,
                Some(ImageDescription { kind: image::SOLID, width, height, depth, row_pitch, slice_pitch, ..Default::default() }), host);
        17 status clRetainMemObject(id: Id) => context::retain(id, real::clRetainMemObject);
        18 status clReleaseMemObject(id: Id) => context::release("clReleaseMemObject", id, real::clReleaseMemObject);
        20 query clGetMemObjectInfo(id: Id, name: u32) |reply| => memory::info(id, name, reply);
        21 query clGetImageInfo(id: Id, name: u32) |reply| => image::info(id, name, reply);

        66 create clCreateFromGLBuffer(context: Id, flags: u64, name: u32)
            => memory::of_unknown_size("clCreateFromGLBuffer", real::clCreateFromGLBuffer(context, flags, name));
        67 create clCreateFromGLTexture2D(context: Id, flags: u64, target: u32, level: i32, name: u32)
            => memory::of_unknown_size("clCreateFromGLTexture2D", real::clCreateFromGLTexture2D(context, flags, target, level, name));
        68 create clCreateFromGLTexture3D(context: Id, flags: u64, target: u32, level: i32, name: u32)
            => memory::of_unknown_size("clCreateFromGLTexture3D", real::clCreateFromGLTexture3D(context, flags, target, level, name));
        69 create clCreateFromGLRenderbuffer(context: Id, flags: u64, name: u32)
            => memory::of_unknown_size("clCreateFromGLRenderbuffer", real::clCreateFromGLRenderbuffer(context, flags, name));
        108 create clCreateFromGLTexture(context: Id, flags: u64, target: u32, level: i32, name: u32)
            => memory::of_unknown_size("clCreateFromGLTexture", real::clCreateFromGLTexture(context, flags, target, level, name));
        119 create clCreateFromEGLImageKHR(context: Id, display: Data, image: Data, flags: u64, properties: Data)
            => memory::of_unknown_size("clCreateFromEGLImageKHR", real::clCreateFromEGLImageKHR(context, display, image, flags, properties));
        124 create clCreatePipe(context: Id, flags: u64, packet: u32, packets: u32, properties: Data)
            => memory::of_unknown_size("clCreatePipe", real::clCreatePipe(context, flags, packet, packets, properties));

        48 command clEnqueueReadBuffer(queue: Id, id: Id, blocking: u32, offset: usize, size: usize, host: Data) |events|
            => transfer("clEnqueueReadBuffer", queue, &[MemoryUse::Range(id, offset, size)], blocking, events,
                |dry| dry.copy(Area::of(id, offset), Area::at(host), size),
                || real::clEnqueueReadBuffer(queue, id, blocking, offset, size, host, events));
        49 command clEnqueueWriteBuffer(queue: Id, id: Id, blocking: u32, offset: usize, size: usize, host: Data) |events|
            => transfer("clEnqueueWriteBuffer", queue, &[MemoryUse::Range(id, offset, size)], blocking, events,
                |dry| dry.copy(Area::at(host), Area::of(id, offset), size),
                || real::clEnqueueWriteBuffer(queue, id, blocking, offset, size, host, events));
        50 command clEnqueueCopyBuffer(queue: Id, from: Id, to: Id, from_offset: usize, to_offset: usize, size: usize) |events|
            => transfer("clEnqueueCopyBuffer", queue, &[MemoryUse::Range(from, from_offset, size), MemoryUse::Range(to, to_offset, size)], 0, events,
                |dry| dry.copy(Area::of(from, from_offset), Area::of(to, to_offset), size),
                || real::clEnqueueCopyBuffer(queue, from, to, from_offset, to_offset, size, events));
        102 command clEnqueueFillBuffer(queue: Id, id: Id, pattern: Data, pattern_size: usize, offset: usize, size: usize) |events|
            => transfer("clEnqueueFillBuffer", queue, &[MemoryUse::Range(id, offset, size)], 0, events,
                |dry| dry.fill(Area::of(id, offset), size, pattern, pattern_size),
                || real::clEnqueueFillBuffer(queue, id, pattern, pattern_size, offset, size, events));
        86 command clEnqueueReadBufferRect(queue: Id, id: Id, blocking: u32, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, host: Data) |events|
            => transfer("clEnqueueReadBufferRect", queue, &[MemoryUse::Whole(id)], blocking, events,
                |dry| dry.copy_rect((Area::of(id, 0), origin, [row, slice]), (Area::at(host), host_origin, [host_row, host_slice]), region),
                || real::clEnqueueReadBufferRect(queue, id, blocking, origin, host_origin, region, row, slice, host_row, host_slice, host, events));
        87 command clEnqueueWriteBufferRect(queue: Id, id: Id, blocking: u32, origin: Sizes, host_origin: Sizes, region: Sizes, row: usize, slice: usize, host_row: usize, host_slice: usize, host: Data) |events|
            => transfer("clEnqueueWriteBufferRect", queue, &[MemoryUse::Whole(id)], blocking, events,
                |dry| dry.copy_rect((Area::at(host), host_origin, [host_row, host_slice]), (Area::of(id, 0), origin, [row, slice]), region),
                || real::clEnqueueWriteBufferRect(queue, id, blocking, origin, host_origin, region, row, slice, host_row, host_slice, host, events));
        88 command clEnqueueCopyBufferRect(queue: Id, from: Id, to: Id, from_origin: Sizes, to_origin: Sizes, region: Sizes, from_row: usize, from_slice: usize, to_row: usize, to_slice: usize) |events|
            => transfer("clEnqueueCopyBufferRect", queue, &[MemoryUse::Whole(from), MemoryUse::Whole(to)], 0, events,
                |dry| dry.copy_rect((Area::of(from, 0), from_origin, [from_row, from_slice]), (Area::of(to, 0), to_origin, [to_row, to_slice]), region),
                || real::clEnqueueCopyBufferRect(queue, from, to, from_origin, to_origin, region, from_row, from_slice, to_row, to_slice, events));
        51 command clEnqueueReadImage(queue: Id, id: Id, blocking: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: Data) |events|
            => transfer("clEnqueueReadImage", queue, &[MemoryUse::Whole(id)], blocking, events,
                |dry| dry.read_image(id, origin, region, Area::at(host), [row, slice]),
                || real::clEnqueueReadImage(queue, id, blocking, origin, region, row, slice, host, events));
        52 command clEnqueueWriteImage(queue: Id, id: Id, blocking: u32, origin: Sizes, region: Sizes, row: usize, slice: usize, host: Data) |events|
            => transfer("clEnqueueWriteImage", queue, &[MemoryUse::Whole(id)], blocking, events,
                |dry| dry.write_image(id, origin, region, Area::at(host), [row, slice]),
                || real::clEnqueueWriteImage(queue, id, blocking, origin, region, row, slice, host, events));
        53 command clEnqueueCopyImage(queue: Id, from: Id, to: Id, from_origin: Sizes, to_origin: Sizes, region: Sizes) |events|
            => transfer("clEnqueueCopyImage", queue, &[MemoryUse::Whole(from), MemoryUse::Whole(to)], 0, events,
                |dry| dry.copy_image((from, from_origin), (to, to_origin), region),
                || real::clEnqueueCopyImage(queue, from, to, from_origin, to_origin, region, events));
        54 command clEnqueueCopyImageToBuffer(queue: Id, from: Id, to: Id, origin: Sizes, region: Sizes, offset: usize) |events|
            => transfer("clEnqueueCopyImageToBuffer", queue, &[MemoryUse::Whole(from), MemoryUse::Whole(to)], 0, events,
                |dry| dry.read_image(from, origin, region, Area::of(to, offset), [0; 2]),
                || real::clEnqueueCopyImageToBuffer(queue, from, to, origin, region, offset, events));
        55 command clEnqueueCopyBufferToImage(queue: Id, from: Id, to: Id, offset: usize, origin: Sizes, region: Sizes) |events|
            => transfer("clEnqueueCopyBufferToImage", queue, &[MemoryUse::Whole(from), MemoryUse::Whole(to)], 0, events,
                |dry| dry.write_image(to, origin, region, Area::of(from, offset), [0; 2]),
                || real::clEnqueueCopyBufferToImage(queue, from, to, offset, origin, region, events));
        103 command clEnqueueFillImage(queue: Id, id: Id, colour: Data, origin: Sizes, region: Sizes) |events|
            => transfer("clEnqueueFillImage", queue, &[MemoryUse::Whole(id)], 0, events,
                |dry| dry.fill_image(id, origin, region, colour),
                || real::clEnqueueFillImage(queue, id, colour, origin, region, events));
        104 command clEnqueueMigrateMemObjects(queue: Id, count: u32, ids: *const Id, flags: u64) |events|
            => transfer("clEnqueueMigrateMemObjects", queue, &command::migrated(abi::items(ids, count), flags), 0, events,
                |_| Ok(()),
                || real::clEnqueueMigrateMemObjects(queue, count, ids, flags, events));
        56 map clEnqueueMapBuffer(queue: Id, id: Id, blocking: u32, flags: u64, offset: usize, size: usize) |events|
            => transfer("clEnqueueMapBuffer", queue, &[MemoryUse::Range(id, offset, size)], blocking, events,
                |dry| dry.map(Area::of(id, offset), size, flags),
                || real::clEnqueueMapBuffer(queue, id, blocking, flags, offset, size, events));
        57 map clEnqueueMapImage(queue: Id, id: Id, blocking: u32, flags: u64, origin: Sizes, region: Sizes, row: *mut usize, slice: *mut usize) |events|
            => transfer("clEnqueueMapImage", queue, &[MemoryUse::Whole(id)], blocking, events,
                |dry| dry.map_image(id, origin, region, flags, [row, slice]),
                || real::clEnqueueMapImage(queue, id, blocking, flags, origin, region, row, slice, events));
        58 command clEnqueueUnmapMemObject(queue: Id, id: Id, mapped: Id) |events| => command::unmap(queue, id, mapped, events);

        26 create clCreateProgramWithSource(context: Id, count: u32, texts: Data, lengths: Sizes)
            => program::add(context, real::clCreateProgramWithSource(context, count, texts, lengths)?);
        27 create clCreateProgramWithBinary(context: Id, count: u32, devices: Data, lengths: Sizes, binaries: Data, results: Data)
            => program::add(context, real::clCreateProgramWithBinary(context, count, devices, lengths, binaries, results)?);
        97 create clCreateProgramWithBuiltInKernels(context: Id, count: u32, devices: Data, names: Data)
            => program::add(context, real::clCreateProgramWithBuiltInKernels(context, count, devices, names)?);
        138 create clCreateProgramWithIL(context: Id, code: Data, length: usize)
            => program::add(context, real::clCreateProgramWithIL(context, code, length)?);
        30 status clBuildProgram(program: Id, count: u32, devices: Data, options: *const c_char, notify: Data, data: Data)
            => program::build("clBuildProgram", program, options, |options| real::clBuildProgram(program, count, devices, options, notify, data));
        98 status clCompileProgram(program: Id, count: u32, devices: Data, options: *const c_char, header_count: u32, headers: Data, names: Data, notify: Data, data: Data)
            => program::build("clCompileProgram", program, options, |options| real::clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data));
        28 status clRetainProgram(id: Id) => context::retain(id, real::clRetainProgram);
        29 status clReleaseProgram(id: Id) => context::release("clReleaseProgram", id, real::clReleaseProgram);
        34 create clCreateKernel(program: Id, name: *const c_char) => kernel::add(program, real::clCreateKernel(program, name)?);
        35 status clCreateKernelsInProgram(program: Id, room: u32, list: *mut Id, count: *mut u32) => kernel::create_all(program, room, list, count);
        137 create clCloneKernel(id: Id) => kernel::add_clone(id, real::clCloneKernel(id)?);
        36 status clRetainKernel(id: Id) => context::retain(id, real::clRetainKernel);
        37 status clReleaseKernel(id: Id) => context::release("clReleaseKernel", id, real::clReleaseKernel);
        38 status clSetKernelArg(id: Id, position: u32, size: usize, value: Data) => kernel::set_argument(id, position, size, value);
        40 query clGetKernelWorkGroupInfo(id: Id, device: Id, name: u32) |reply| => kernel::work_group_info(id, device, name, reply);
        59 command clEnqueueNDRangeKernel(queue: Id, id: Id, dimensions: u32, offset: Sizes, global: Sizes, local: Sizes) |events|
            => kernel::launch("clEnqueueNDRangeKernel", queue, id, abi::items(local, dimensions), events, || real::clEnqueueNDRangeKernel(queue, id, dimensions, offset, global, local, events));
        60 command clEnqueueTask(queue: Id, id: Id) |events| => kernel::launch("clEnqueueTask", queue, id, &[], events, || real::clEnqueueTask(queue, id, events));
        61 command clEnqueueNativeKernel(_queue: Id, _function: Data, _arguments: Data, _size: usize, _count: u32, _ids: Data, _places: Data) |_events|
            => Err(abi::INVALID_OPERATION);

        126 pointer clSVMAlloc(context: Id, flags: u64, size: usize, alignment: u32) => svm::allocate(context, flags, size, alignment).unwrap_or(0);
        127 void clSVMFree(context: Id, pointer: Id) => svm::free(context, pointer);
        128 command clEnqueueSVMFree(queue: Id, count: u32, pointers: *const Id, callback: Option<FreeCallback>, data: Data) |events|
            => svm::enqueue_free(queue, count, pointers, callback, data, events);
        129 command clEnqueueSVMMemcpy(queue: Id, blocking: u32, to: Data, from: Data, size: usize) |events|
            => transfer("clEnqueueSVMMemcpy", queue, &[], blocking, events,
                |dry| dry.copy(Area::at(from), Area::at(to), size),
                || real::clEnqueueSVMMemcpy(queue, blocking, to, from, size, events));
        130 command clEnqueueSVMMemFill(queue: Id, to: Data, pattern: Data, pattern_size: usize, size: usize) |events|
            => transfer("clEnqueueSVMMemFill", queue, &[], 0, events,
                |dry| dry.fill(Area::at(to), size, pattern, pattern_size),
                || real::clEnqueueSVMMemFill(queue, to, pattern, pattern_size, size, events));
        131 command clEnqueueSVMMap(queue: Id, blocking: u32, flags: u64, pointer: Data, size: usize) |events|
            => transfer("clEnqueueSVMMap", queue, &[], blocking, events,
                |dry| dry.map(Area::at(pointer), size, flags).map(drop),
                || real::clEnqueueSVMMap(queue, blocking, flags, pointer, size, events));
        132 command clEnqueueSVMUnmap(queue: Id, pointer: Data) |events|
            => transfer("clEnqueueSVMUnmap", queue, &[], 0, events,
                |_| Ok(()),
                || real::clEnqueueSVMUnmap(queue, pointer, events));
        139 command clEnqueueSVMMigrateMem(queue: Id, count: u32, pointers: Data, sizes: Sizes, flags: u64) |events|
            => transfer("clEnqueueSVMMigrateMem", queue, &[], 0, events,
                |_| Ok(()),
                || real::clEnqueueSVMMigrateMem(queue, count, pointers, sizes, flags, events));
        134 status clSetKernelArgSVMPointer(id: Id, position: u32, pointer: Id) => kernel::set_shared_argument(id, position, pointer);
        135 status clSetKernelExecInfo(id: Id, name: u32, size: usize, value: Data)
            => kernel::set_exec_info(id, name, size, value);
    }
    called {
        32 query clGetProgramInfo(program: Id, name: u32);
        33 query clGetProgramBuildInfo(program: Id, device: Id, name: u32);
        39 query clGetKernelInfo(id: Id, name: u32);
        101 query clGetKernelArgInfo(id: Id, position: u32, name: u32);
        41 status clWaitForEvents(count: u32, events: *const Id);
        105 command clEnqueueMarkerWithWaitList(queue: Id);
    }
}
