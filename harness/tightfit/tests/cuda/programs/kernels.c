#include "check.h"

static CUdeviceptr a, b;
static CUmodule module;
static CUstream stream;
static CUgraph graph;
static CUgraphExec executable;
static CUgraphNode node;

CASE(stacks_grow_and_shrink) {
    size_t limit;
    start();
    CUfunction small = kernel(16), big = kernel(8192), bigger = kernel(10000);
    TAKES(launch(small, NULL), 0);
    TAKES(launch(big, NULL), stacks(8192) - stacks(1024));
    TAKES(launch(big, NULL), 0);
    OK(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE));
    EQUAL(limit, 8192);
    TAKES(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1024), stacks(1024) - stacks(8192));
    TAKES(launch(big, NULL), stacks(8192) - stacks(1024));
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1};
    TAKES(cuLaunchKernelEx(&config, bigger, NULL, NULL), stacks(10000) - stacks(8192));
}

CASE(refused_launch_drops_the_stacks) {
    start();
    CUfunction small = kernel(16), big = kernel(65536);
    OK(launch(small, NULL) || launch(small, NULL));
    leave(256 * MIB);
    long long before = free_bytes();
    REFUSED(launch(big, NULL));
    EQUAL(free_bytes() - before, stacks(1024));
    TAKES(launch(small, NULL), stacks(1024));
    exit(launch(big, NULL));
}

CASE(bad_launch_takes_nothing) {
    start();
    CUfunction big = kernel(8192);
    long long before = free_bytes();
    EQUAL(cuLaunchKernel(big, 1, 1, 1, 2048, 1, 1, 0, NULL, NULL, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(launch(NULL, NULL), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(free_bytes(), before);
    TAKES(launch(big, NULL), stacks(8192) - stacks(1024));
}

CASE(enumerated_function) {
    CUfunction function;
    start();
    OK(cuModuleLoadData(&module, ptx(8192, 4)) || cuModuleEnumerateFunctions(&function, 1, module));
    TAKES(launch(function, NULL), stacks(8192) - stacks(1024));
}

CASE(module_globals) {
    size_t size;
    start();
    TAKES(cuModuleLoadData(&module, ptx(16, GIB)), GIB);
    TAKES(cuModuleGetGlobal(&a, &size, module, "table"), 0);
    EQUAL(size, GIB);
    EQUAL(cuModuleGetGlobal(&a, &size, module, "chair"), CUDA_ERROR_NOT_FOUND);
    TAKES(cuModuleUnload(module), -GIB);
}

CASE(no_code) {
    start();
    EQUAL(cuModuleLoadData(&module, "not code") != CUDA_SUCCESS, 1);
}

CASE(library_globals) {
    CUlibrary library;
    CUkernel handle;
    CUfunction function;
    CUlibraryOption kept = CU_LIBRARY_BINARY_IS_PRESERVED;
    void *yes = (void *)1;
    long long at_once = arguments[2] ? GIB : 0;
    start();
    TAKES(cuLibraryLoadData(&library, ptx(16, GIB), NULL, NULL, 0, &kept, &yes, 1), at_once);
    TAKES(cuLibraryGetKernel(&handle, library, "work"), 0);
    TAKES(launch((CUfunction)handle, NULL), GIB - at_once);
    TAKES(cuKernelGetFunction(&function, handle) || launch(function, NULL), 0);
    TAKES(cuLibraryUnload(library), -GIB);
}

CASE(linked_ptx) {
    CUlinkState link;
    void *image;
    size_t size;
    char *text = ptx(16, GIB);
    start();
    OK(cuLinkCreate(0, NULL, NULL, &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, text, strlen(text), "work", 0, NULL, NULL));
    OK(cuLinkComplete(link, &image, &size));
    TAKES(cuModuleLoadData(&module, image), GIB);
}

CASE(code_for_a_newer_card) {
    start();
    EQUAL(cuModuleLoadData(&module, ".version 8.0\n.target sm_90\n.address_size 64\n.entry work() { ret; }"),
          CUDA_ERROR_NO_BINARY_FOR_GPU);
}

CASE(shared_memory) {
    start();
    CUfunction function = kernel(16);
    printf("%d\n", attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 163842);
    exit(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 163842, NULL, NULL, NULL));
}

CASE(three_launches) {
    start();
    CUfunction function = kernel(16);
    for (int i = 0; i < 3; i++) {
        int code = launch(function, NULL);
        printf("%d %s\n", code, free_bytes() < 8 * GIB ? "crowded" : "alone");
    }
}

static void begin(void) {
    OK(cuStreamCreate(&stream, 1) || cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CASE(capture_takes_nothing) {
    cuuint64_t reserved;
    start();
    CUfunction big = kernel(8192);
    begin();
    for (int i = 0; i < 2; i++) {
        TAKES(cuMemAllocAsync(&a, GIB, stream) || launch(big, stream) || cuMemFreeAsync(a, stream), 0);
    }
    OK(cuStreamEndCapture(stream, &graph));
    TAKES(cuGraphInstantiateWithFlags(&executable, graph, 0), stacks(8192) - stacks(1024));
    TAKES(cuGraphLaunch(executable, stream), GIB);
    TAKES(cuGraphLaunch(executable, stream) || cuStreamSynchronize(stream), 0);
    OK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reserved));
    EQUAL(reserved, GIB);
    TAKES(cuDeviceGraphMemTrim(0), -GIB);
}

CASE(branches_do_not_share) {
    CUstream side;
    CUevent event;
    start();
    OK(cuStreamCreate(&side, 1) || cuEventCreate(&event, 0));
    begin();
    OK(cuEventRecord(event, stream) || cuStreamWaitEvent(side, event, 0));
    OK(cuMemAllocAsync(&a, GIB, stream) || cuMemFreeAsync(a, stream));
    OK(cuMemAllocAsync(&b, GIB, side) || cuMemFreeAsync(b, side));
    OK(cuEventRecord(event, side) || cuStreamWaitEvent(stream, event, 0));
    OK(cuStreamEndCapture(stream, &graph) || cuGraphInstantiateWithFlags(&executable, graph, 0));
    TAKES(cuGraphLaunch(executable, stream), 2 * GIB);
}

CASE(graph_allocation_outlives_the_launch) {
    CUDA_MEM_ALLOC_NODE_PARAMS wanted = {
        .poolProps = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
        .bytesize = GIB};
    start();
    OK(cuGraphCreate(&graph, 0) || cuGraphAddMemAllocNode(&node, graph, NULL, 0, &wanted));
    OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    TAKES(cuGraphLaunch(executable, NULL) || cuDeviceGraphMemTrim(0), GIB);
    TAKES(cuMemFree(wanted.dptr) || cuDeviceGraphMemTrim(0), -GIB);
    leave(512 * MIB);
    exit(cuGraphLaunch(executable, NULL));
}

CASE(child_graphs_and_updates) {
    CUgraph child;
    CUgraphNode own;
    start();
    CUDA_KERNEL_NODE_PARAMS work = {kernel(4096), 1, 1, 1, 1, 1, 1};
    OK(cuGraphCreate(&child, 0) || cuGraphAddKernelNode(&node, child, NULL, 0, &work));
    OK(cuGraphCreate(&graph, 0) || cuGraphAddChildGraphNode(&node, graph, NULL, 0, child));
    work.func = kernel(16);
    OK(cuGraphAddKernelNode(&own, graph, &node, 1, &work));
    TAKES(cuGraphInstantiateWithFlags(&executable, graph, 0), stacks(4096) - stacks(1024));
    work.func = kernel(8192);
    TAKES(cuGraphExecKernelNodeSetParams(executable, own, &work), stacks(8192) - stacks(4096));
}
