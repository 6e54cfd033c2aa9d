/* Makes the CUDA requests that its arguments say, down to sizes that share a page. Any error ends it.
 *
 *   requests [STEP]...      sizes are in KiB; allocations are numbered from 0 as they are made
 *
 *   alloc=SIZE  pooled=SIZE  managed=SIZE  physical=SIZE  free=N  sync  stream
 *   launch=FRAME,GLOBALS   loads a module, and launches its kernel, whose frame is in bytes
 *   stack=FRAME            sets the stack limit
 *   grid                   takes 100 MiB for each block that the driver suggests
 *   churn=TIMES,LIVE       allocates that many small buffers, and keeps only the last LIVE
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every argument here is an integer or a pointer, so one signature serves all entry points. */
typedef uintptr_t word;
typedef int Entry(word, word, word, word, word, word, word, word, word, word, word);
#define CU(name, ...) call(#name, (word[11]){__VA_ARGS__})
#define OUT(place) ((word)&(place))
#define IS(name) (length == strlen(name) && !strncmp(step, name, length))

static void *driver;
static struct { word handle; const char *freed_by; } made[4096];
static int made_count;

static void call(const char *name, word *a) {
    int error = ((Entry *)dlsym(driver, name))(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
    if (error) fprintf(stderr, "%s %d\n", name, error), exit(1);
}

static word next(const char *freed_by) {
    made[made_count].freed_by = freed_by;
    return OUT(made[made_count++].handle);
}

static word kernel(size_t frame, size_t globals) {
    char ptx[256];
    word module, function;
    snprintf(ptx, sizeof ptx,
             ".version 7.0\n.target sm_60\n.address_size 64\n.visible .global .align 4 .b8 table[%zu];\n"
             ".visible .entry work() {\n.local .align 4 .b8 frame[%zu];\nret;\n}\n",
             globals + 4, frame);
    CU(cuModuleLoadData, OUT(module), (word)ptx);
    CU(cuModuleGetFunction, OUT(function), module, (word) "work");
    return function;
}

static void churn(size_t times, size_t live) {
    word *ring = calloc(live, sizeof *ring);
    for (size_t i = 0; i < times; i++) {
        if (i >= live) CU(cuMemFree_v2, ring[i % live]);
        CU(cuMemAlloc_v2, OUT(ring[i % live]), 512 << i % 7);
    }
    free(ring);
}

int main(int count, char **steps) {
    /* CUmemAllocationProp: pinned, on device 0. */
    static const int on_device[8] = {1, 0, 1, 0};
    word context, stream;
    int blocks, threads;
    if (!(driver = dlopen("libcuda.so.1", RTLD_NOW))) return fprintf(stderr, "requests: no driver\n"), 3;
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, OUT(context), 0);
    CU(cuCtxSetCurrent, context);
    for (int i = 1; i < count; i++) {
        const char *step = steps[i];
        size_t length = strcspn(step, "="), a = 0, b = 0;
        sscanf(step + length, "=%zu,%zu", &a, &b);
        if (IS("alloc")) CU(cuMemAlloc_v2, next("cuMemFree_v2"), a << 10);
        else if (IS("pooled")) CU(cuMemAllocAsync, next("cuMemFreeAsync"), a << 10);
        else if (IS("managed")) CU(cuMemAllocManaged, next("cuMemFree_v2"), a << 10, 1);
        else if (IS("physical")) CU(cuMemCreate, next("cuMemRelease"), a << 10, OUT(on_device));
        else if (IS("free")) call(made[a].freed_by, (word[11]){made[a].handle});
        else if (IS("sync")) CU(cuCtxSynchronize, 0);
        else if (IS("stream")) CU(cuStreamCreate, OUT(stream));
        else if (IS("launch")) CU(cuLaunchKernel, kernel(a, b << 10), 1, 1, 1, 1, 1, 1);
        else if (IS("stack")) CU(cuCtxSetLimit, 0, a);
        else if (IS("churn")) churn(a, b);
        else if (IS("grid")) {
            CU(cuOccupancyMaxPotentialBlockSize, OUT(blocks), OUT(threads), kernel(16, 0));
            CU(cuMemAlloc_v2, next("cuMemFree_v2"), (word)blocks * 100 << 20);
        } else return fprintf(stderr, "requests: unknown step %s\n", step), 3;
    }
    return 0;
}
