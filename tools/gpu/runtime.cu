// The smallest program on the CUDA runtime. It prints what its kernel's first launch takes, which
// with -DASSERTS shows whether `assert` brings in the device runtime as `printf` does.
#include <cassert>
#include <cstdio>
#include <cstdlib>

#define CHECK(call) \
    if (cudaError_t code = call) printf("%s failed with %d\n", #call, code), exit(1)

__global__ void count(int *numbers) {
#ifdef ASSERTS
    assert(numbers != nullptr);
#endif
    numbers[threadIdx.x] = threadIdx.x;
}

int main() {
    cudaDeviceProp card;
    size_t before, after, total;
    int *numbers;
    CHECK(cudaGetDeviceProperties(&card, 0));
    CHECK(cudaMalloc(&numbers, 64 << 20));
    CHECK(cudaMemGetInfo(&before, &total));
    count<<<1, 32>>>(numbers);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemGetInfo(&after, &total));
    printf("%s, %zu MiB; the launch took %lld KiB\n", card.name, total >> 20, (long long)(before - after) / 1024);
}
