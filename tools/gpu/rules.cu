// Prints what the driver answers where tightfit follows only NVIDIA's documents. The lines should be the
// same bare and dry. It is built for 7.5 with -rdc=true, so a newer card has to link it again.
#include <cstdio>

#define SAY(what, value) printf("%s: %d\n", what, (int)(value))
#define LAUNCH(...) (__VA_ARGS__, cudaGetLastError())

__global__ void plain() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void allocating(void **out) { *out = malloc(64); }

__global__ void hungry(volatile int *data) {
    int held[200];
#pragma unroll
    for (int at = 0; at < 200; at++) held[at] = data[at];
#pragma unroll
    for (int at = 200; at--;) *data = held[at];
}

static size_t free_kib() {
    size_t free, total;
    return cudaMemGetInfo(&free, &total), free >> 10;
}

static int cooperative(int blocks) { return cudaLaunchCooperativeKernel((void *)plain, blocks, 256, nullptr); }

static void during_capture(const char *what, cudaError_t (*call)()) {
    cudaGraph_t graph;
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
    SAY(what, call());
    SAY("  the capture's end", cudaStreamEndCapture(cudaStreamPerThread, &graph));
    cudaGetLastError();
}

int main() {
    static void *memory;
    int each, sms;
    if (cudaMalloc(&memory, 1 << 20) || LAUNCH(plain<<<1, 1>>>())) return 1;
    SAY("a block past its launch bound", LAUNCH(bounded<<<1, 256>>>()));
    SAY("a block past the registers", LAUNCH(hungry<<<1, 1024>>>((int *)memory)));
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, plain, 256, 0);
    SAY("blocks on an SM", each);
    SAY("a full cooperative grid", cooperative(each * sms));
    SAY("  and one block more", cooperative(each * sms + 1));
    during_capture("cudaMalloc in a capture", [] { void *more; return cudaMalloc(&more, 1 << 20); });
    during_capture("cudaDeviceSynchronize in a capture", cudaDeviceSynchronize);
    size_t before = free_kib();
    allocating<<<1, 1>>>((void **)memory);
    SAY("KiB that the default heap takes", before - free_kib());
    SAY("the heap's size after malloc", cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
    before = free_kib();
    for (int count = 0; count < 100000; count++) {
        cudaEvent_t event;
        cudaEventCreate(&event);
    }
    SAY("KiB that 100,000 events take", before - free_kib());
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
    for (int count = 0; count < 10000; count++) plain<<<1, 1, 0, cudaStreamPerThread>>>();
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    before = free_kib();
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, cudaStreamPerThread);
    SAY("KiB that a graph of 10,000 kernels takes", before - free_kib());
    return cudaDeviceSynchronize();
}
