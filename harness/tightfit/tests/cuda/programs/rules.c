/* What an image states, and what NVIDIA's documents allow. */
#include "check.h"

#define HEADER(target) ".version 7.0\n.target " target "\n.address_size 64\n"
#define EMPTY ".visible .entry work() {\nret;\n}\n"

static CUfunction from(const char *text) {
    CUmodule module;
    CUfunction function;
    if (cuModuleLoadData(&module, text)) exit(1);
    OK(cuModuleGetFunction(&function, module, "work"));
    return function;
}

static CUresult launch_block(CUfunction function, int threads) {
    return cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, NULL, NULL, NULL);
}

CASE(launch_bound) {
    int most;
    start();
    CUfunction bounded = from(HEADER("sm_60") ".visible .entry work()\n.maxntid 64, 2, 1\n{\nret;\n}\n");
    OK(cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, bounded));
    EQUAL(most, 128);
    OK(launch_block(bounded, 128));
    exit(launch_block(bounded, 129));
}

/* The grid is the occupancy's, and as many blocks more as the argument says. */
CASE(cooperative) {
    int each;
    start();
    CUfunction function = kernel(16);
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, 256, 0));
    int blocks = each * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) + atoi(arguments[2]);
    printf("%d blocks\n", blocks);
    exit(cuLaunchCooperativeKernel(function, blocks, 1, 1, 256, 1, 1, 0, NULL, NULL) != 0);
}

CASE(built_for) {
    const char *texts[] = {HEADER("sm_120") EMPTY, HEADER("sm_90") EMPTY, HEADER("sm_60, debug") EMPTY};
    start();
    if (arguments[3]) attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    for (int at = 0; at < 3; at++)
        if (strstr(texts[at], arguments[2])) OK(launch(from(texts[at]), NULL));
}

CASE(managed_variable) {
    start();
    OK(launch(from(HEADER("sm_60") ".visible .global .attribute(.managed) .align 4 .u32 count;\n" EMPTY), NULL));
}

/* Asks about a kernel that the card has no code for, as NCCL does, and then launches what it is told to. */
CASE(look_up) {
    CUlibrary library;
    CUkernel newer;
    CUfunction function;
    start();
    OK(cuLibraryLoadData(&library, HEADER("sm_90") EMPTY, NULL, NULL, 0, NULL, NULL, 0));
    EQUAL(cuLibraryGetKernel(&newer, library, "work") ?: cuKernelGetFunction(&function, newer), CUDA_ERROR_NO_BINARY_FOR_GPU);
    if (!strcmp(arguments[2], "another")) OK(launch(kernel(16), NULL));
}

/* A kernel with 2,000 values alive at once, launched with so many MiB left. */
CASE(spills) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs(HEADER("sm_75") ".visible .entry work(.param .u64 p) {\n.reg .b32 %r<2000>;\n.reg .b64 %a;\nld.param.u64 %a, [p];\n", out);
    for (int at = 0; at < 2000; at++) fprintf(out, "ld.volatile.global.u32 %%r%d, [%%a+%d];\n", at, 4 * at);
    for (int at = 2000; at--;) fprintf(out, "st.volatile.global.u32 [%%a], %%r%d;\n", at);
    fputs("ret;\n}\n", out);
    fclose(out);
    start();
    CUfunction function = from(text);
    CUdeviceptr data = leave(atoi(arguments[2]) * MIB);
    exit(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&data}, NULL));
}

CASE(heap) {
    start();
    if (!strcmp(arguments[2], "sized")) OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 64 * MIB));
    OK(launch(from(HEADER("sm_60") ".extern .func (.param .b64 r) malloc(.param .b64 n);\n"
                   ".visible .entry work() {\n.param .b64 n;\n.param .b64 r;\nst.param.b64 [n], 64;\n"
                   "call.uni (r), malloc, (n);\nret;\n}\n"), NULL));
    EQUAL(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 128 * MIB), CUDA_ERROR_INVALID_VALUE);
}

CASE(capture) {
    CUstream stream;
    CUgraph graph;
    CUdeviceptr memory;
    start();
    OK(cuStreamCreate(&stream, 0));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemAlloc(&memory, GIB));
    OK(cuStreamEndCapture(stream, &graph));
    long long before = free_bytes();
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EQUAL(cuMemAlloc(&memory, GIB), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EQUAL(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    EQUAL(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EQUAL(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EQUAL(free_bytes(), before);
}

static void *free_it(void *address) {
    OK(cuMemFree((CUdeviceptr)address));
    return NULL;
}

CASE(free_with_no_context) {
    pthread_t thread;
    start();
    long long before = free_bytes();
    pthread_create(&thread, NULL, free_it, (void *)leave(GIB));
    pthread_join(thread, NULL);
    EQUAL(free_bytes(), before);
}

CASE(many_events) {
    CUevent event;
    start();
    leave(atoi(arguments[2]) * MIB);
    for (int count = 0; count < 100000; count++) OK(cuEventCreate(&event, 0));
}

CASE(managed) {
    CUdeviceptr memory;
    start();
    OK(cuMemAllocManaged(&memory, atoi(arguments[2]) * GIB, CU_MEM_ATTACH_GLOBAL));
}
