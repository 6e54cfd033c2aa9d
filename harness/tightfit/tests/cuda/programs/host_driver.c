/* Stands in for a host's driver of the CUDA 11 era, with two large cards. It has no pools and no
   libraries, and it runs nothing. MOCK_FREE_GIB says how much of a card is free. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GIB (1LL << 30)

static long long held, sizes[64];
static int allocations, active, frees;
static __thread void *current;
static char context, module, function;

static long long room(void) {
    return atoi(getenv("MOCK_FREE_GIB") ?: "80") * GIB - held;
}

long long mock_held(void) { return held; }
void *mock_private_start(void) { return active = 1, current = &context, &module; }

int cuInit(unsigned flags) { return atoi(getenv("MOCK_INIT_ERROR") ?: "0"); }
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
int cuDeviceGetName(char *name, int length, int device) { return snprintf(name, length, "Host Card"), 0; }

int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 16 ? 132 : which == 39 ? 2048 : which == 75 ? 9 : 0;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **out, int device) { return active = 1, *out = &context, 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *out) { return *out = active, 0; }
int cuCtxSetCurrent(void *wanted) { return current = wanted, 0; }
int cuCtxGetCurrent(void **out) { return *out = current, 0; }
int cuCtxPushCurrent_v2(void *wanted) { return 0; }
int cuCtxPopCurrent_v2(void **out) { return 0; }
int cuCtxGetDevice(int *device) { return *device = 0, current ? 0 : 201; }
int cuCtxSynchronize(void) { return 0; }
int cuMemGetInfo_v2(long long *free, long long *total) { return *free = room(), *total = 80 * GIB, 0; }

int cuMemAlloc_v2(long long *out, long long size) {
    if (size == 7 * GIB) return 700;
    if (size > room()) return 2;
    *out = ++allocations;
    /* 6 MiB more than the rules expect. */
    held += sizes[allocations] = size + (6 << 20);
    return 0;
}

/* Called before a free returns, when the address is already free for others to be given. */
void (*mock_while_freeing)(void);

int cuMemFree_v2(long long pointer) {
    if (!frees++) return 700;
    held -= sizes[pointer];
    allocations -= pointer == allocations;
    if (mock_while_freeing) mock_while_freeing();
    return 0;
}

int cuMemAllocManaged(long long *out, long long size, unsigned flags) { return *out = ++allocations, held += size, 0; }
int cuMemImportFromShareableHandle(void *out, void *handle, int kind) { return 0; }
int cuModuleLoadData(void **out, const void *image) { return *out = &module, 0; }
int cuModuleGetFunction(void **out, void *from, const char *name) { return *out = &function, 0; }
int cuModuleGetGlobal_v2(long long *out, long long *size, void *from, const char *name) { return *size = GIB, 0; }
int cuFuncGetAttribute(int *value, int which, void *of) { return *value = which == 3 ? 8192 : 0, 0; }
int cuLaunchKernel(void) { return 0; }

int cuGetProcAddress(const char *name, void **out, int version, unsigned long long flags) {
#define OFFER(base, suffix) if (strcmp(name, #base) == 0) return *out = base##suffix, 0;
    OFFER(cuGetProcAddress, ) OFFER(cuInit, ) OFFER(cuDevicePrimaryCtxRetain, )
    OFFER(cuCtxSetCurrent, ) OFFER(cuMemAlloc, _v2)
    return 500;
}
