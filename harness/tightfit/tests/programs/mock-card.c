/* A host card for tests: one library that serves as both libcuda.so.1 and libnvidia-ml.so.1.
 *
 * Its memory is shared: each process keeps what it holds as the length of $MOCK_CARD/PID.
 * MOCK_DESKTOP is the MiB that a graphics process holds, MOCK_STACK_COPIES how often it keeps
 * each frame, MOCK_HIDDEN the MiB added to any multiple of 1000 MiB, and MOCK_CARDS how many
 * cards it claims.
 */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB ((uint64_t)1 << 20)
#define TOTAL (8192 * MIB)
#define MEMORY (7800 * MIB)
#define DRIVER_USE (10 * MIB)
#define UNREACHABLE (4 * MIB)
#define CONTEXT (90 * MIB)
#define SMS 20
#define THREADS 1536

static uint64_t held, frame = 1024;
static uintptr_t contexts, current;

static uint64_t setting(const char *name, uint64_t usual) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : usual;
}

static uint64_t pages(uint64_t bytes) { return (bytes + 2 * MIB - 1) / (2 * MIB) * (2 * MIB); }
static uint64_t stacks(uint64_t size) { return pages((size * setting("MOCK_STACK_COPIES", 1) + 576) * SMS * THREADS); }

static uint64_t used(unsigned *processes) {
    uint64_t sum = setting("MOCK_DESKTOP", 0) * MIB;
    DIR *folder = opendir(getenv("MOCK_CARD"));
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat file;
        int pid = atoi(entry->d_name);
        if (pid <= 0 || kill(pid, 0) || fstatat(dirfd(folder), entry->d_name, &file, 0)) continue;
        sum += file.st_size;
        if (processes) ++*processes;
    }
    closedir(folder);
    return sum;
}

static uint64_t free_now(void) { return MEMORY - DRIVER_USE - used(NULL); }

static int take(uint64_t bytes) {
    if (bytes + UNREACHABLE > free_now()) return 2;
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", getenv("MOCK_CARD"), getpid());
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    if (ftruncate(file, held += bytes)) abort();
    return close(file);
}

int cuInit(unsigned flags) { return setting("MOCK_CARDS", 1) ? 0 : 100; }
int cuDeviceGetCount(int *count) { return *count = setting("MOCK_CARDS", 1), 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "NVIDIA Mock: 8GB #1"), 0; }
int cuDeviceTotalMem_v2(uint64_t *bytes, int device) { return *bytes = MEMORY, 0; }
int cuCtxGetCurrent(uintptr_t *context) { return *context = current, 0; }
int cuCtxGetLimit(uint64_t *value, int limit) { return *value = frame, 0; }
int cuMemGetInfo_v2(uint64_t *available, uint64_t *total) { return *available = free_now(), *total = MEMORY, 0; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    static const int values[] = {[16] = SMS, [33] = 7, [39] = THREADS, [75] = 8, [76] = 9, [83] = 1, [97] = 101376, [102] = 1};
    return attribute > 102 ? 1 : (*value = values[attribute], 0);
}

int cuCtxCreate_v2(uintptr_t *context, unsigned flags, int device) {
    return take(CONTEXT + stacks(1024)) ?: (*context = current = ++contexts << 12, 0);
}

int cuCtxSetLimit(int limit, uint64_t value) { return take(stacks(value) - stacks(frame)) ?: (frame = value, 0); }

int cuMemAlloc_v2(uint64_t *address, uint64_t bytes) {
    *address = held;
    return take(pages(bytes) + (bytes % (1000 * MIB) == 0) * setting("MOCK_HIDDEN", 0) * MIB);
}

static int card;

int nvmlDeviceGetCount_v2(unsigned *count) { return *count = 3, 0; }

/* The real library also calls its own exports, by name. */
int nvmlInit_v2(void) {
    unsigned count = 0;
    return nvmlDeviceGetCount_v2(&count) || count != 3 ? 999 : 0;
}

int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { return snprintf(text, size, "555.1"), 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, int **device) { return index ? 2 : (*device = &card, 0); }
int nvmlDeviceGetHandleByPciBusId_v2(char *id, int **device) { return strcmp(id, "00000000:07:00.0") ? 6 : (*device = &card, 0); }
int nvmlDeviceGetName(int *device, char *name, unsigned size) { return cuDeviceGetName(name, size, 0); }
int nvmlDeviceGetCudaComputeCapability(int *device, int *major, int *minor) { return *major = 8, *minor = 9, 0; }

/* The real library also reads through a handle to see whether it is one of its own. */
int nvmlDeviceGetTemperature(volatile int *device, int sensor, unsigned *degrees) {
    return device[30000 * (device != &card)] || device != &card ? 2 : (*degrees = 41, 0);
}

int nvmlDeviceGetMemoryInfo(int *device, uint64_t *memory) {
    return memory[0] = TOTAL, memory[1] = free_now(), memory[2] = TOTAL - memory[1], 0;
}

int nvmlDeviceGetMemoryInfo_v2(int *device, uint64_t *memory) {
    return memory[1] = TOTAL, memory[3] = free_now(), memory[4] = used(NULL), memory[2] = TOTAL - memory[3] - memory[4], 0;
}

int nvmlDeviceGetComputeRunningProcesses(int *device, unsigned *count, void *none) {
    return *count = 0, used(count), *count ? 7 : 0;
}

int nvmlDeviceGetGraphicsRunningProcesses(int *device, unsigned *count, void *none) {
    return *count = setting("MOCK_DESKTOP", 0) > 0, *count ? 7 : 0;
}
