#include "check.h"

static CUdeviceptr a;
static CUcontext context;

CASE(first_context) {
    size_t total;
    OK(cuInit(0));
    OK(cuDeviceTotalMem(&total, 0));
    printf("%zu MiB\n", total >> 20);
    exit(cuDevicePrimaryCtxRetain(&context, 0));
}

CASE(primary_ends_with_its_last_release) {
    CUcontext own;
    OK(cuInit(0));
    OK(cuCtxCreate(&own, NULL, 0, 0));
    long long before = free_bytes();
    context = start();
    OK(cuMemAlloc(&a, GIB));
    TAKES(cuDevicePrimaryCtxRetain(&context, 0), 0);
    OK(cuCtxSetCurrent(own));
    TAKES(cuDevicePrimaryCtxRelease(0), 0);
    OK(cuDevicePrimaryCtxRelease(0));
    EQUAL(free_bytes(), before);
}

CASE(reset_and_destroy_free_everything) {
    start();
    long long fresh = free_bytes();
    OK(cuMemAlloc(&a, GIB) || launch(kernel(8192), NULL));
    OK(cuDevicePrimaryCtxReset(0));
    CUcontext primary = start();
    EQUAL(free_bytes(), fresh);
    OK(cuCtxCreate(&context, NULL, 0, 0));
    OK(cuMemAlloc(&a, GIB) || launch(kernel(8192), NULL));
    OK(cuCtxDestroy(context) || cuCtxSetCurrent(primary));
    EQUAL(free_bytes(), fresh);
}

static pthread_barrier_t together;

static void *start_and_fill(void *taken) {
    CUdeviceptr block;
    pthread_barrier_wait(&together);
    start();
    pthread_barrier_wait(&together);
    while (cuMemAlloc(&block, 2 * MIB) == CUDA_SUCCESS) ++*(long *)taken;
    return NULL;
}

/* Prints how many pages the threads got between them. */
CASE(threads) {
    int count = atoi(arguments[2]);
    pthread_t threads[count];
    long taken[count], total = 0;
    pthread_barrier_init(&together, NULL, count);
    for (int i = 0; i < count; i++) taken[i] = 0, pthread_create(&threads[i], NULL, start_and_fill, &taken[i]);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL), total += taken[i];
    printf("%ld\n", total);
}

CASE(devices) {
    int count;
    CUresult code = cuInit(0);
    if (code) exit(printf("cuInit %d\n", code) < 0);
    OK(cuDeviceGetCount(&count));
    for (int i = 0; i < count; i++) {
        char name[64], bus[16], cut[5];
        size_t total;
        CUdevice found;
        OK(cuDeviceGetName(name, sizeof name, i) || cuDeviceTotalMem(&total, i));
        OK(cuDeviceGetName(cut, sizeof cut, i) || strncmp(cut, name, 4) || cut[4]);
        OK(cuDeviceGetPCIBusId(bus, sizeof bus, i) || cuDeviceGetByPCIBusId(&found, bus));
        EQUAL(found, i);
        OK(cuCtxCreate(&context, NULL, 0, i));
        printf("%s at %s: %d\n", name, bus, cuMemAlloc(&a, 10 * GIB));
    }
    EQUAL(cuDeviceGet(&count, count), CUDA_ERROR_INVALID_DEVICE);
}

CASE(fork_after_init) {
    start();
    OK(cuMemAlloc(&a, GIB));
    long long before = free_bytes();
    pid_t child = fork();
    if (child == 0) {
        EQUAL(cuMemFree(a), CUDA_ERROR_NOT_INITIALIZED);
        EQUAL(cuDevicePrimaryCtxRetain(&context, 0), CUDA_ERROR_NOT_INITIALIZED);
        exit(0);
    }
    wait_for(child);
    EQUAL(free_bytes(), before);
    TAKES(cuMemFree(a), -GIB);
}

CASE(ten_gib) {
    start();
    exit(cuMemAlloc(&a, 10 * GIB));
}

static void become_ten_gib(void) {
    execl(arguments[0], arguments[0], "ten_gib", NULL);
    abort();
}

CASE(exec_gives_memory_back) {
    start();
    OK(cuMemAlloc(&a, 10 * GIB));
    become_ten_gib();
}

CASE(child_shares_the_card) {
    int status;
    start();
    OK(cuMemAlloc(&a, 10 * GIB));
    pid_t child = fork();
    if (child == 0) become_ten_gib();
    waitpid(child, &status, 0);
    EQUAL(WEXITSTATUS(status), CUDA_ERROR_OUT_OF_MEMORY);
}
