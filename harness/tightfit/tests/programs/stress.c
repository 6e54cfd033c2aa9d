/* Presses on the ledger through OpenCL, on a device that takes buffers at creation.
 *
 *   stress race PROCESSES THREADS   every thread takes 2 MiB at a time until it is refused
 *   stress kill COUNT SEED          kills children that allocate and free, then fills the device
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)2 << 20)

static struct {
    pthread_barrier_t start, end;
    atomic_int taken, running;
} *shared;
static cl_device_id device;
static cl_context context;

static void open_context(void) {
    if (!(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL))) exit(3);
}

static cl_mem buffer(size_t size) {
    return clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
}

static void *grab(void *unused) {
    pthread_barrier_wait(&shared->start);
    while (buffer(PAGE)) shared->taken++;
    pthread_barrier_wait(&shared->end);
    return unused;
}

static int race(int processes, int threads) {
    pthread_barrierattr_t between_processes;
    pthread_barrierattr_init(&between_processes);
    pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->start, &between_processes, processes * threads);
    pthread_barrier_init(&shared->end, &between_processes, processes * threads);
    for (int i = 0; i < processes; i++) {
        if (fork()) continue;
        pthread_t all[threads];
        open_context();
        for (int j = 0; j < threads; j++) pthread_create(&all[j], NULL, grab, NULL);
        for (int j = 0; j < threads; j++) pthread_join(all[j], NULL);
        exit(0);
    }
    while (wait(NULL) > 0) {}
    printf("taken %d\n", shared->taken);
    return 0;
}

/* Both fill the device exactly, so one leaked page is a refusal. */
static int fill_and_free(cl_ulong memory) {
    cl_mem first = buffer(memory / 2), second = buffer(memory / 2);
    return first && second && !clReleaseMemObject(first) && !clReleaseMemObject(second);
}

static int kill_many(int count, int seed) {
    cl_ulong memory;
    clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL);
    open_context();
    srand(seed);
    for (int i = 0; i < count; i++) {
        int await_loop = rand() % 4, delay = rand() % 500;
        shared->running = 0;
        pid_t child = fork();
        if (!child) {
            open_context();
            buffer(10 * PAGE);
            for (shared->running = 1;;) clReleaseMemObject(buffer(PAGE));
        }
        while (await_loop && !shared->running) usleep(50);
        usleep(delay);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        if (!fill_and_free(memory)) return printf("refused after kill %d\n", i), 1;
    }
    printf("whole after %d kills\n", count);
    return 0;
}

int main(int count, char **arguments) {
    cl_platform_id platform;
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (count != 4 || clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL)) return 3;
    return (strcmp(arguments[1], "race") ? kill_many : race)(atoi(arguments[2]), atoi(arguments[3]));
}
