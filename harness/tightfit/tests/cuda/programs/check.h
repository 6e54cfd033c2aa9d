/* What the test programs share. Each defines cases, and runs the one that its argument names. */
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1LL << 20)
#define GIB (1LL << 30)

#define EQUAL(value, wanted) equal((long long)(value), (long long)(wanted), #value, __LINE__)
#define OK(call) EQUAL(call, CUDA_SUCCESS)
#define REFUSED(call) EQUAL(call, CUDA_ERROR_OUT_OF_MEMORY)

/* The call succeeds, and free memory falls by this much. */
#define TAKES(call, bytes)                                              \
    do {                                                                \
        long long before = free_bytes();                                \
        OK(call);                                                       \
        equal(before - free_bytes(), bytes, "taken by " #call, __LINE__); \
    } while (0)

#define CASE(name) void case_##name(void)

static char **arguments;

static inline void equal(long long value, long long wanted, const char *what, int line) {
    if (value != wanted) {
        fprintf(stderr, "line %d: %s is %lld, not %lld\n", line, what, value, wanted);
        exit(99);
    }
}

static inline long long free_bytes(void) {
    size_t free, total;
    OK(cuMemGetInfo(&free, &total));
    return free;
}

static inline CUcontext start(void) {
    CUcontext context;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    return context;
}

static inline int attribute(int which) {
    int value;
    OK(cuDeviceGetAttribute(&value, which, 0));
    return value;
}

/* Fills the card until about this much is left. */
static inline CUdeviceptr leave(long long bytes) {
    CUdeviceptr filler;
    OK(cuMemAlloc(&filler, (free_bytes() - bytes) / (2 * MIB) * (2 * MIB)));
    return filler;
}

/* A module with a table of `globals` bytes, and a kernel `work` whose frame is `frame` bytes. */
static inline char *ptx(int frame, long long globals) {
    char *text;
    EQUAL(asprintf(&text,
                   ".version 7.0\n.target sm_60\n.address_size 64\n"
                   ".visible .global .align 4 .b8 table[%lld];\n"
                   ".visible .entry work() {\n.local .align 4 .b8 frame[%d];\nret;\n}\n",
                   globals, frame) > 0, 1);
    return text;
}

static inline CUfunction kernel(int frame) {
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoadData(&module, ptx(frame, 4)));
    OK(cuModuleGetFunction(&function, module, "work"));
    return function;
}

static inline CUresult launch(CUfunction function, CUstream stream) {
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

/* The recorded rule, on the RTX 5080 that most cases run on: 84 SMs of 1536 threads. */
static inline long long stacks(long long frame) {
    return ((frame + 576) * 84 * 1536 + 2 * MIB - 1) / (2 * MIB) * (2 * MIB);
}

static inline void wait_for(pid_t child) {
    int status;
    waitpid(child, &status, 0);
    EQUAL(status, 0);
}

int main(int count, char **words) {
    char name[100];
    EQUAL(count > 1, 1);
    arguments = words;
    snprintf(name, sizeof name, "case_%s", words[1]);
    ((void (*)(void))dlsym(RTLD_DEFAULT, name))();
    return 0;
}
