/* Cases for the `gpu` place, over the mock host. */
#include "check.h"

static CUdeviceptr a;

static long long host_holds(void) {
    return ((long long (*)(void))dlsym(RTLD_DEFAULT, "mock_allocated"))();
}

CASE(identity) {
    char name[64];
    size_t free, total;
    int count;
    if (cuInit(0)) exit(1);
    start();
    OK(cuDeviceGetCount(&count) || cuDeviceGetName(name, sizeof name, 0) || cuMemGetInfo(&free, &total));
    unsigned resource[36];
    OK(cuDeviceGetDevResource(0, (void *)resource, 1));
    EQUAL(resource[24], attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    printf("%d x %s, %llu GiB, %d SMs, architecture %d\n", count, name, (total + GIB / 2) >> 30,
           attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
}

CASE(allocate) {
    start();
    exit(cuMemAlloc(&a, atoi(arguments[2]) * GIB));
}

CASE(allocate_mib) {
    start();
    exit(cuMemAlloc(&a, atoi(arguments[2]) * MIB));
}

CASE(refusal_never_reaches_the_host) {
    start();
    REFUSED(cuMemAlloc(&a, 20 * GIB));
    EQUAL(host_holds(), 0);
}

static void fail_next_call(void) {
    *(int *)dlsym(RTLD_DEFAULT, "mock_next_error") = CUDA_ERROR_ILLEGAL_ADDRESS;
}

CASE(driver_error_midway) {
    start();
    long long before = free_bytes();
    fail_next_call();
    EQUAL(cuMemAlloc(&a, 7 * GIB), CUDA_ERROR_ILLEGAL_ADDRESS);
    EQUAL(free_bytes(), before);
    OK(cuMemAlloc(&a, GIB));
    fail_next_call();
    EQUAL(cuMemFree(a), CUDA_ERROR_ILLEGAL_ADDRESS);
    EQUAL(free_bytes(), before - GIB);
    TAKES(cuMemFree(a), -GIB);
}

static CUdeviceptr b;

static void allocate_meanwhile(void) {
    OK(cuMemAlloc(&b, 2 * GIB));
}

/* As when another thread is given the address before the free has returned. */
CASE(address_reused_during_a_free) {
    void (**while_freeing)(void) = dlsym(RTLD_DEFAULT, "mock_while_freeing");
    start();
    OK(cuMemAlloc(&a, GIB));
    *while_freeing = allocate_meanwhile;
    TAKES(cuMemFree(a), GIB);
    *while_freeing = NULL;
    EQUAL(b, a);
    TAKES(cuMemFree(b), -2 * GIB);
}

CASE(managed_past_the_card) {
    start();
    OK(cuMemAllocManaged(&a, 30 * GIB, CU_MEM_ATTACH_GLOBAL));
    REFUSED(cuMemAllocManaged(&a, 60 * GIB, CU_MEM_ATTACH_GLOBAL));
    EQUAL(host_holds(), 30 * GIB);
}

/* The PTX shows 16 bytes, and the host's compiler made that 8192. */
CASE(frame_from_the_host) {
    start();
    CUfunction function = kernel(16);
    TAKES(launch(function, NULL), stacks(8192) - stacks(1024));
    OK(cuCtxSynchronize());
}

/* As the CUDA 11 runtime does, through the driver's private tables. */
CASE(context_and_module_out_of_sight) {
    CUfunction function;
    size_t size;
    OK(cuInit(0));
    CUmodule module = ((CUmodule(*)(void))dlsym(RTLD_DEFAULT, "mock_private_start"))();
    TAKES(cuModuleGetGlobal(&a, &size, module, "table"), GIB);
    TAKES(cuModuleGetGlobal(&a, &size, module, "table"), 0);
    TAKES(start() == NULL, 0);
    OK(cuModuleGetFunction(&function, module, "work"));
    TAKES(launch(function, NULL), stacks(8192) - stacks(1024));
}

/* As a library does: a kernel for the architecture that it reads, with this many KiB. */
CASE(shared_memory) {
    start();
    int major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    CUfunction function = kernel(16);
    printf("the limit is %d\n", attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    int size = major == 9 ? atoi(arguments[2]) << 10 : 0;
    exit(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, size) ?: launch(function, NULL));
}

/* With an argument, it reads the architecture first. */
CASE(cluster) {
    unsigned cluster[18] = {4, 0, 2, 1, 1};
    CUlaunchConfig config = {2, 1, 1, 1, 1, 1, .attrs = (void *)cluster, .numAttrs = 1};
    start();
    if (arguments[2]) attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    exit(cuLaunchKernelEx(&config, kernel(16), NULL, NULL));
}

/* As NCCL does: it tries a fabric handle, and goes on without one. */
CASE(fabric) {
    CUmemAllocationProp with = {CU_MEM_ALLOCATION_TYPE_PINNED, 8, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    start();
    printf("fabric %d\n", attribute(128));
    EQUAL(cuMemCreate(&handle, GIB, &with, 0), CUDA_ERROR_NOT_SUPPORTED);
    OK(cuMemAlloc(&a, GIB));
}

/* The mock's graph runs the library's kernel, under a handle of its own. */
CASE(captured_kernel) {
    CUlibrary library;
    CUkernel work;
    CUgraphExec graph;
    start();
    OK(cuLibraryLoadData(&library, ptx(16, GIB), NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&work, library, "work"));
    long long before = free_bytes();
    OK(cuGraphInstantiateWithFlags(&graph, (CUgraph)&a, 0) || cuGraphLaunch(graph, NULL));
    EQUAL((before - free_bytes() - stacks(8192) + stacks(1024)) / GIB, 1);
}

CASE(unreadable_module) {
    CUmodule module;
    start();
    OK(cuModuleLoadData(&module, "a format of the future"));
}

CASE(unmodelled_call) {
    CUmemGenericAllocationHandle handle;
    start();
    OK(cuMemImportFromShareableHandle(&handle, NULL, 1));
}

CASE(passthrough) {
    _Bool (*pass)(_Bool) = dlsym(RTLD_DEFAULT, "tightfit_passthrough");
    start();
    long long before = free_bytes();
    EQUAL(pass(1), 0);
    OK(cuMemAlloc(&a, 20 * GIB));
    EQUAL(pass(0), 1);
    EQUAL(free_bytes(), before);
}
