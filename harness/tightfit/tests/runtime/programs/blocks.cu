// Kernels whose registers matter. `occupancy` compares the runtime's answers with NVIDIA's calculator.
#include <cuda_occupancy.h>
#include <cuda_runtime.h>
#include <stdio.h>
#include <string.h>

template <int REGISTERS, int SHARED> __global__ void __maxnreg__(REGISTERS) hungry(volatile int *data) {
    __shared__ int common[SHARED];
    int held[256];
    common[threadIdx.x] = data[0];
#pragma unroll
    for (int at = 0; at < 256; at++) held[at] = data[at];
#pragma unroll
    for (int at = 0; at < 256; at++) data[0] = held[255 - at] + common[data[1]];
}

static int differs(const void *kernel) {
    cudaDeviceProp card;
    cudaFuncAttributes code;
    if (cudaGetDeviceProperties(&card, 0) || cudaFuncGetAttributes(&code, kernel)) return 1;
    cudaOccDeviceProp their_card(card);
    cudaOccFuncAttributes their_code(code);
    cudaOccDeviceState state;
    printf("%d ", code.numRegs);
    for (int threads = 1; threads <= 1024; threads += threads < 33 ? 16 : 31)
        for (int shared = 0; shared < 50000; shared = shared * 3 / 2 + 700) {
            cudaOccResult theirs;
            int ours;
            if (cudaOccMaxActiveBlocksPerMultiprocessor(&theirs, &their_card, &their_code, &state, threads, shared) ||
                cudaOccupancyMaxActiveBlocksPerMultiprocessor(&ours, kernel, threads, shared) ||
                ours != theirs.activeBlocksPerMultiprocessor)
                return printf("%d threads, %d bytes: %d, not %d\n", threads, shared, ours, theirs.activeBlocksPerMultiprocessor);
        }
    return 0;
}

int main(int, char **words) {
    const void *kernels[] = {(void *)hungry<24, 1>, (void *)hungry<41, 300>, (void *)hungry<72, 3000>,
                             (void *)hungry<100, 1>, (void *)hungry<168, 9000>, (void *)hungry<255, 1>};
    if (!strcmp(words[1], "occupancy")) {
        for (auto kernel : kernels)
            if (differs(kernel)) return 99;
    } else if (!strcmp(words[1], "old")) {
        cudaLibrary_t library;
        cudaKernel_t kernel;
        const char *text = ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry work() {\nret;\n}\n";
        if (cudaLibraryLoadData(&library, text, 0, 0, 0, 0, 0, 0) || cudaLibraryGetKernel(&kernel, library, "work") || differs(kernel))
            return 99;
    } else {
        hungry<255, 1><<<1, atoi(words[1])>>>(nullptr);
        return cudaGetLastError() != cudaSuccess;
    }
}
