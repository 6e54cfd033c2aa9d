// Each case uses one part of the CUDA runtime, and checks what it answers on an RTX 5080.
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define MIB (1LL << 20)
#define GIB (1LL << 30)
#define CASE(name) extern "C" void case_##name()
#define EQUAL(value, wanted) equal((long long)(value), (long long)(wanted), #value, __LINE__)
#define OK(call) EQUAL(call, cudaSuccess)

// The call succeeds, and free memory falls by this much.
#define TAKES(call, bytes)                                                \
    do {                                                                  \
        long long before = free_bytes();                                  \
        OK(call);                                                         \
        equal(before - free_bytes(), bytes, "taken by " #call, __LINE__); \
    } while (0)

static char **arguments;

static void equal(long long value, long long wanted, const char *what, int line) {
    if (value != wanted) {
        fprintf(stderr, "line %d: %s is %lld, not %lld\n", line, what, value, wanted);
        exit(99);
    }
}

static long long free_bytes() {
    size_t free, total;
    OK(cudaMemGetInfo(&free, &total));
    return free;
}

__device__ int table[16 * MIB];
__constant__ int setting;
__managed__ int counter;

__global__ void small(int *out) { *out = table[threadIdx.x] + setting + counter; }

__global__ void deep(int *out) {
    volatile int frame[4096];
    for (int at = 0; at < *out; at++) frame[at] = at;
    *out = frame[threadIdx.x];
}

CASE(allocate) {
    void *memory;
    cudaError_t error = cudaMalloc(&memory, atoll(arguments[2]) * GIB);
    puts(cudaGetErrorString(error));
    exit(error != cudaSuccess);
}

CASE(properties) {
    cudaDeviceProp card;
    int count, sms, version;
    OK(cudaGetDeviceCount(&count));
    OK(cudaGetDeviceProperties(&card, 0));
    OK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    OK(cudaRuntimeGetVersion(&version));
    EQUAL(count, 1);
    EQUAL(version / 1000, CUDART_VERSION / 1000);
    EQUAL(strcmp(card.name, "NVIDIA GeForce RTX 5080"), 0);
    EQUAL(card.totalGlobalMem, 15880 * MIB);
    EQUAL(card.major * 10 + card.minor, 120);
    EQUAL(card.multiProcessorCount, 84);
    EQUAL(sms, 84);
    EQUAL(card.maxThreadsDim[2], 64);
    EQUAL(card.sharedMemPerBlock, 48 << 10);
    EQUAL(card.memoryPoolsSupported, 1);
    EQUAL(cudaGetDeviceProperties(&card, 1), cudaErrorInvalidDevice);
}

CASE(two_devices) {
    int device;
    void *memory;
    long long first = free_bytes();
    OK(cudaSetDevice(1));
    OK(cudaGetDevice(&device));
    EQUAL(device, 1);
    TAKES(cudaMalloc(&memory, GIB), GIB);
    EQUAL(cudaSetDevice(2), cudaErrorInvalidDevice);
    OK(cudaSetDevice(0));
    EQUAL(free_bytes(), first);
}

static int kind_of(void *pointer) {
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
}

CASE(linear_memory) {
    char *memory, *pinned, *managed;
    size_t pitch;
    cudaPitchedPtr volume;
    TAKES(cudaMalloc(&memory, GIB), GIB);
    EQUAL(kind_of(memory + 5), cudaMemoryTypeDevice);
    TAKES(cudaFree(memory), -GIB);
    TAKES(cudaMallocPitch(&memory, &pitch, 1000, 1 << 20), GIB);
    EQUAL(pitch, 1024);
    TAKES(cudaMalloc3D(&volume, make_cudaExtent(1000, 1024, 1024)), GIB);
    EQUAL(volume.pitch + volume.ysize, 2048);
    TAKES(cudaMallocHost(&pinned, 64 * MIB), 0);
    OK(cudaMallocManaged(&managed, MIB));
    pinned[64 * MIB - 1] = managed[MIB - 1] = 1;
    EQUAL(kind_of(pinned), cudaMemoryTypeHost);
    EQUAL(kind_of(managed), cudaMemoryTypeManaged);
    EQUAL(kind_of(&pitch), cudaMemoryTypeUnregistered);
    OK(cudaFreeHost(pinned));
    OK(cudaFree(managed));
}

CASE(nothing_at_all) {
    void *memory = &memory;
    OK(cudaFree(0));
    OK(cudaMalloc(&memory, 0));
    EQUAL(memory, 0);
    OK(cudaMallocManaged(&memory, 0));
    OK(cudaMallocAsync(&memory, 0, 0));
    OK(cudaFreeAsync(0, 0));
    OK(cudaMallocHost(&memory, 0));
    OK(cudaFreeHost(0));
    OK(cudaFreeArray(0));
    OK(cudaMemcpy(0, 0, 0, cudaMemcpyHostToDevice));
    OK(cudaMemset(0, 0, 0));
}

CASE(arrays) {
    cudaArray_t array;
    cudaMipmappedArray_t levels;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>(), read;
    cudaExtent extent;
    float row[4 * 4096] = {};
    TAKES(cudaMallocArray(&array, &format, 4096, 4096), 256 * MIB);
    OK(cudaArrayGetInfo(&read, &extent, 0, array));
    EQUAL(memcmp(&read, &format, sizeof format), 0);
    EQUAL(extent.height, 4096);
    OK(cudaMemcpy2DToArray(array, 0, 4095, row, sizeof row, sizeof row, 1, cudaMemcpyHostToDevice));
    cudaResourceDesc resource = {cudaResourceTypeArray, {array}};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &sampling, 0));
    OK(cudaDestroyTextureObject(texture));
    TAKES(cudaFreeArray(array), -256 * MIB);
    TAKES(cudaMalloc3DArray(&array, &format, make_cudaExtent(256, 256, 256)), 256 * MIB);
    TAKES(cudaMallocMipmappedArray(&levels, &format, make_cudaExtent(4096, 4096, 0), 2), 320 * MIB);
    format.y = 8;
    EQUAL(cudaMallocArray(&array, &format, 4, 4), cudaErrorInvalidChannelDescriptor);
}

CASE(pools) {
    cudaStream_t stream;
    cudaEvent_t event;
    void *memory;
    OK(cudaStreamCreate(&stream));
    OK(cudaEventCreate(&event));
    TAKES(cudaMallocAsync(&memory, GIB, stream), GIB);
    TAKES(cudaFreeAsync(memory, stream), 0);
    OK(cudaEventRecord(event, stream));
    TAKES(cudaStreamSynchronize(stream), -GIB);
    OK(cudaEventQuery(event));
}

CASE(copies) {
    int *memory, sent[4] = {1, 2, 3, 4}, back[4] = {};
    OK(cudaMalloc(&memory, 4096));
    OK(cudaMemcpy(memory, sent, 16, cudaMemcpyHostToDevice));
    OK(cudaMemcpyAsync(memory + 4, memory, 16, cudaMemcpyDeviceToDevice));
    OK(cudaMemset(memory + 5, 0xff, 4));
    OK(cudaMemcpy(back, memory + 4, 16, cudaMemcpyDefault));
    EQUAL(back[0] * 1000 + back[1] * 100 + back[2] * 10 + back[3], 934);
    OK(cudaMemcpy2D(memory, 512, sent, 8, 8, 2, cudaMemcpyHostToDevice));
    OK(cudaMemcpy(back, memory + 128, 8, cudaMemcpyDeviceToHost));
    EQUAL(back[0] * 10 + back[1], 34);
    cudaMemcpy3DParms volume = {};
    volume.srcPtr = make_cudaPitchedPtr(memory, 512, 8, 1);
    volume.dstPtr = make_cudaPitchedPtr(back, 8, 8, 1);
    volume.extent = make_cudaExtent(8, 1, 2);
    volume.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&volume));
    EQUAL(memcmp(back, sent, 16), 0);
    OK(cudaMemset3D(volume.srcPtr, 0, volume.extent));
    OK(cudaMemcpy3D(&volume));
    EQUAL(back[0] | back[3], 0);
    EQUAL(cudaMemcpy(memory + 1023, sent, 16, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    EQUAL(cudaMemset(sent, 0, 4), cudaErrorInvalidValue);
    EQUAL(cudaMemcpy(memory, sent, 4, (cudaMemcpyKind)9), cudaErrorInvalidMemcpyDirection);
    EQUAL(cudaMemcpy2D(memory, 4, sent, 8, 8, 2, cudaMemcpyDefault), cudaErrorInvalidPitchValue);
}

CASE(large_buffers) {
    char *device, *host = (char *)calloc(2, GIB);
    rusage usage;
    OK(cudaMalloc(&device, 8 * GIB));
    OK(cudaMemcpy(device, host, 2 * GIB, cudaMemcpyHostToDevice));
    OK(cudaMemset(device, 0, 8 * GIB));
    OK(cudaMemcpy(host, device, 2 * GIB, cudaMemcpyDeviceToHost));
    getrusage(RUSAGE_SELF, &usage);
    EQUAL(usage.ru_maxrss < 200 << 10, 1);
}

CASE(steered_by_a_stored_size) {
    long long *stored, size = atoll(arguments[2]) * GIB, back;
    OK(cudaMalloc(&stored, 8));
    OK(cudaMemcpy(stored, &size, 8, cudaMemcpyHostToDevice));
    OK(cudaMemcpy(&back, stored, 8, cudaMemcpyDeviceToHost));
    exit(cudaMalloc(&stored, back) != cudaSuccess);
}

CASE(checks_a_result) {
    int *out, result = 7;
    OK(cudaMalloc(&out, 4));
    small<<<1, 1>>>(out);
    OK(cudaMemcpy(&result, out, 4, cudaMemcpyDeviceToHost));
    EQUAL(result, 0);
    exit(1);
}

CASE(symbols) {
    int value = 42, back = 0;
    size_t size;
    long long before = free_bytes();
    OK(cudaMemcpyToSymbol(setting, &value, 4));
    EQUAL(before - free_bytes() >= 64 * MIB, 1);
    OK(cudaMemcpyFromSymbol(&back, setting, 4));
    EQUAL(back, 42);
    OK(cudaGetSymbolSize(&size, table));
    EQUAL(size, 64 * MIB);
    counter = 5;
    OK(cudaMemcpyFromSymbol(&back, counter, 4));
    EQUAL(back, 5);
    EQUAL(cudaMemcpyToSymbol(setting, &value, 4, 2), cudaErrorInvalidValue);
    EQUAL(cudaMemcpyToSymbol(value, &value, 4), cudaErrorInvalidSymbol);
}

// The recorded rule for stacks, on 84 SMs of 1536 threads.
static long long stacks(long long frame) {
    return ((frame + 576) * 84 * 1536 + 2 * MIB - 1) / (2 * MIB) * (2 * MIB);
}

CASE(limits_and_reset) {
    size_t limit;
    void *memory;
    long long fresh = free_bytes();
    TAKES(cudaDeviceSetLimit(cudaLimitStackSize, 8192), stacks(8192) - stacks(1024));
    OK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
    EQUAL(limit, 8192);
    OK(cudaMalloc(&memory, GIB));
    OK(cudaDeviceReset());
    EQUAL(free_bytes(), fresh);
    small<<<1, 1>>>(0);
    OK(cudaGetLastError());
}

CASE(attributes) {
    cudaFuncAttributes kernel;
    int blocks, grid;
    OK(cudaFuncSetAttribute(deep, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10));
    OK(cudaFuncGetAttributes(&kernel, deep));
    EQUAL(kernel.localSizeBytes, 16384);
    EQUAL(kernel.maxDynamicSharedSizeBytes, 64 << 10);
    EQUAL(kernel.binaryVersion, 120);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, small, 256, 0));
    EQUAL(blocks, 6);
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &blocks, small));
    EQUAL(grid * blocks, 84 * 1536);
    EQUAL(cudaFuncGetAttributes(&kernel, (void *)free_bytes), cudaErrorInvalidDeviceFunction);
}

static cudaError_t launch_deep(const char *form) {
    int *out = 0;
    void *values[] = {&out};
    cudaLaunchConfig_t config = {1, 1};
    cudaKernelNodeParams kernel = {(void *)deep, 1, 1, 0, values}, read;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    if (!strcmp(form, "chevrons")) return deep<<<1, 1>>>(out), cudaGetLastError();
    if (!strcmp(form, "plain")) return cudaLaunchKernel(deep, 1, 1, values);
    if (!strcmp(form, "cooperative")) return cudaLaunchCooperativeKernel(deep, 1, 1, values);
    if (!strcmp(form, "configured")) return cudaLaunchKernelEx(&config, deep, out);
    if (!strcmp(form, "captured")) {
        TAKES(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal), 0);
        deep<<<1, 1, 0, cudaStreamPerThread>>>(out);
        OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    } else {
        OK(cudaGraphCreate(&graph, 0));
        OK(cudaGraphAddKernelNode(&node, graph, 0, 0, &kernel));
        OK(cudaGraphKernelNodeGetParams(node, &read));
        EQUAL(read.func, kernel.func);
    }
    cudaError_t error = cudaGraphInstantiate(&executable, graph, 0);
    return error ? error : cudaGraphLaunch(executable, 0);
}

CASE(launch) {
    small<<<1, 1>>>(0);
    TAKES(launch_deep(arguments[2]), stacks(16384) - stacks(1024));
}

CASE(launch_on_a_full_card) {
    void *filler;
    OK(cudaMalloc(&filler, free_bytes() - GIB));
    exit(launch_deep("chevrons") == cudaErrorMemoryAllocation);
}

CASE(graph_memory) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    int *memory, *kept, value = 3, back = 0;
    OK(cudaMalloc(&kept, 4));
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&memory, GIB, stream));
    OK(cudaMemcpyAsync(kept, &value, 4, cudaMemcpyHostToDevice, stream));
    OK(cudaFreeAsync(memory, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    TAKES(cudaGraphLaunch(executable, stream), GIB);
    OK(cudaMemcpy(&back, kept, 4, cudaMemcpyDeviceToHost));
    EQUAL(back, 3);
}

static void *has_no_error(void *) {
    OK(cudaPeekAtLastError());
    return 0;
}

CASE(last_error) {
    pthread_t thread;
    small<<<1, 2048>>>(0);
    OK(cudaDeviceSynchronize());
    pthread_create(&thread, 0, has_no_error, 0);
    pthread_join(thread, 0);
    EQUAL(cudaPeekAtLastError(), cudaErrorInvalidConfiguration);
    EQUAL(cudaGetLastError(), cudaErrorInvalidConfiguration);
    OK(cudaGetLastError());
    EQUAL(strcmp(cudaGetErrorName(cudaErrorMemoryAllocation), "cudaErrorMemoryAllocation"), 0);
    EQUAL(strcmp(cudaGetErrorString(cudaErrorNotSupported), "operation not supported"), 0);
}

CASE(lacking) {
    cudaExternalMemory_t memory;
    cudaExternalMemoryHandleDesc description = {};
    EQUAL(cudaImportExternalMemory(&memory, &description), cudaErrorNotSupported);
}

int main(int, char **words) {
    char name[100];
    arguments = words;
    snprintf(name, sizeof name, "case_%s", words[1]);
    ((void (*)())dlsym(RTLD_DEFAULT, name))();
}
