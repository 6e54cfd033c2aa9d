/* Threads, forks, and memory that processes share. */
#include "check.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static pthread_t caller;
static char order[4];

static void append(void *letter) {
    EQUAL(pthread_equal(caller, pthread_self()), 0);
    pthread_mutex_lock(&held);
    strcat(order, letter);
    pthread_mutex_unlock(&held);
}

CASE(host_functions) {
    CUstream stream;
    start();
    leave(GIB);
    caller = pthread_self();
    OK(cuStreamCreate(&stream, 0));
    pthread_mutex_lock(&held);
    OK(cuLaunchHostFunc(stream, append, "a") || cuLaunchHostFunc(stream, append, "b") || cuLaunchHostFunc(stream, append, "c"));
    EQUAL(cuStreamQuery(stream), 600);
    pthread_mutex_unlock(&held);
    OK(cuStreamSynchronize(stream));
    puts(order);
}

CASE(shared_buffer) {
    int ends[2], value;
    CUipcMemHandle handle;
    CUdeviceptr memory;
    OK(pipe(ends));
    pid_t child = fork();
    if (!child) {
        EQUAL(read(ends[0], &handle, sizeof handle), sizeof handle);
        start();
        TAKES(cuIpcOpenMemHandle(&memory, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), 0);
        OK(cuMemcpyDtoH(&value, memory + 64, 4));
        value++;
        OK(cuMemcpyHtoD(memory, &value, 4) || cuIpcCloseMemHandle(memory));
        exit(0);
    }
    start();
    OK(cuMemAlloc(&memory, 32 * MIB));
    value = 1;
    OK(cuMemcpyHtoD(memory + 64, &value, 4) || cuIpcGetMemHandle(&handle, memory));
    EQUAL(write(ends[1], &handle, sizeof handle), sizeof handle);
    wait_for(child);
    OK(cuMemcpyDtoH(&value, memory, 4));
    EQUAL(value, 2);
    TAKES(cuMemFree(memory), -32 * MIB);
}

CASE(shared_descriptor) {
    CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE},
                                .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR};
    CUmemGenericAllocationHandle made, imported;
    int descriptor;
    start();
    TAKES(cuMemCreate(&made, 9 * GIB, &kind, 0), 9 * GIB);
    OK(cuMemExportToShareableHandle(&descriptor, made, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    TAKES(cuMemImportFromShareableHandle(&imported, (void *)(long)descriptor, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR), 0);
}

static void *runtime;
#define RUNTIME(result, name, ...) ((result(*)())dlvsym(runtime, #name, "libcudart.so.13"))(__VA_ARGS__)

static void nothing(void *data) {}

/* One call of some kind. Errors are fine, since a child of a process that has started CUDA gets them. */
static void act(unsigned *seed) {
    struct { unsigned x, y, z; } one = {1, 1, 1};
    void *memory = NULL, *handle, *stub = seed;
    switch (rand_r(seed) % 5) {
    case 0:
        RUNTIME(int, cudaMalloc, &memory, (long)(rand_r(seed) % 64) * MIB);
        RUNTIME(int, cudaFree, memory);
        break;
    case 1:
        RUNTIME(int, cudaMallocAsync, &memory, MIB, CU_STREAM_PER_THREAD);
        RUNTIME(int, cudaFreeAsync, memory, CU_STREAM_PER_THREAD);
        break;
    case 2:
        handle = RUNTIME(void *, __cudaRegisterFatBinary, ".version 7.0\n.target sm_60\n.address_size 64\n.visible .entry work() {\nret;\n}\n");
        RUNTIME(void, __cudaRegisterFunction, handle, stub, "work", "work", -1, NULL, NULL, NULL, NULL, NULL);
        RUNTIME(void, __cudaRegisterFatBinaryEnd, handle);
        RUNTIME(int, cudaLaunchKernel, stub, one, one, NULL, 0L, NULL);
        RUNTIME(void, __cudaUnregisterFatBinary, handle);
        break;
    case 3:
        RUNTIME(int, cudaLaunchHostFunc, CU_STREAM_PER_THREAD, nothing, NULL);
        break;
    case 4:
        RUNTIME(int, cudaDeviceSynchronize, 0);
    }
}

static void *act_for_ever(void *number) {
    for (unsigned seed = (long)number;;) act(&seed);
    return NULL;
}

/* Forks while threads start CUDA and use it, and then exits under them. A hang ends by the alarm. */
static void round_of(unsigned seed) {
    pthread_t thread;
    alarm(60);
    for (int count = 0; count < 3; count++) pthread_create(&thread, NULL, act_for_ever, (void *)(long)rand_r(&seed));
    for (int count = 0; count < 8; count++) {
        usleep(rand_r(&seed) % (200 << count));
        pid_t child = fork();
        if (!child) {
            alarm(60);
            for (int calls = 0; calls < 8; calls++) act(&seed);
            (rand_r(&seed) % 2 ? exit : _exit)(0);
        }
        wait_for(child);
    }
    exit(0);
}

CASE(soak) {
    runtime = dlopen("libcudart.so.13", RTLD_NOW);
    for (int seed = atoi(arguments[2]); seed <= atoi(arguments[3]); seed++) {
        printf("seed %d\n", seed);
        fflush(stdout);
        pid_t child = fork();
        if (!child) round_of(seed);
        wait_for(child);
    }
}
