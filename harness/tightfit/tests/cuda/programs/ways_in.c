/* Not linked to the driver. Each case finds it, and exits with the answer to a request for 20 GiB. */
#include "check.h"

typedef CUresult (*Find)(const char *, void **, int, cuuint64_t, void *);

static void *driver;
static Find find;
static int version;
static cuuint64_t flags;

static void *entry(const char *name, const char *suffix) {
    char export[100];
    void *address = NULL;
    snprintf(export, sizeof export, "%s%s", name, suffix);
    if (find) OK(find(name, &address, version, flags, NULL));
    else address = dlsym(driver, export);
    EQUAL(address != NULL, 1);
    return address;
}

#define CALL(name, suffix, ...) ((__typeof__(&name))entry(#name, suffix))(__VA_ARGS__)

static void open_driver(void) {
    driver = dlopen(arguments[2], RTLD_NOW);
    EQUAL(driver != NULL, 1);
}

static void begin(void) {
    CUcontext context;
    OK(CALL(cuInit, "", 0));
    OK(CALL(cuDevicePrimaryCtxRetain, "", &context, 0));
    OK(CALL(cuCtxSetCurrent, "", context));
}

CASE(by_name) {
    CUdeviceptr a;
    open_driver();
    begin();
    /* The shim must not unload and forget. */
    dlclose(driver);
    open_driver();
    exit(CALL(cuMemAlloc, "_v2", &a, 20 * GIB));
}

/* As the runtime does: it asks for the look-up function through itself. */
CASE(by_address) {
    CUdeviceptr a;
    open_driver();
    version = atoi(arguments[3]);
    find = dlsym(driver, version < 12000 ? "cuGetProcAddress" : "cuGetProcAddress_v2");
    find = entry("cuGetProcAddress", "");
    begin();
    exit(CALL(cuMemAlloc, "", &a, 20 * GIB));
}

/* Stream 0 is then the thread's own, which can be captured, so the request takes nothing. */
CASE(per_thread_streams) {
    CUdeviceptr a;
    CUgraph graph;
    open_driver();
    find = dlsym(driver, "cuGetProcAddress_v2");
    version = 12000;
    flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    begin();
    EQUAL(entry("cuMemAllocAsync", "") == dlsym(driver, "cuMemAllocAsync_ptsz"), 1);
    OK(CALL(cuStreamBeginCapture, "", NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(CALL(cuMemAllocAsync, "", &a, 30 * GIB, NULL));
    OK(CALL(cuStreamEndCapture, "", NULL, &graph));
    exit(CALL(cuMemAllocAsync, "", &a, 20 * GIB, NULL));
}

/* What the runtime compares with the driver's own. A version of 0 finds functions by symbol. */
CASE(identity) {
    int count, number;
    open_driver();
    if ((version = atoi(arguments[3]))) find = dlsym(driver, "cuGetProcAddress");
    OK(CALL(cuInit, "", 0) || CALL(cuDriverGetVersion, "", &number) || CALL(cuDeviceGetCount, "", &count));
    printf("version %d, %d cards\n", number, count);
    for (int device = 0; device < count; device++) {
        CUuuid uuid;
        char bus_id[32];
        OK(CALL(cuDeviceGetUuid, "_v2", &uuid, device) || CALL(cuDeviceGetPCIBusId, "", bus_id, 32, device));
        OK(CALL(cuDeviceGetByPCIBusId, "", &number, bus_id));
        EQUAL(number, device);
        for (int at = 0; at < 16; at++) printf("%02x", uuid.bytes[at] & 0xff);
        for (int *which = (int[]){50, 33, 34, 0}; *which; which++) {
            OK(CALL(cuDeviceGetAttribute, "", &number, *which, device));
            printf(" %d", number);
        }
        printf(" %s\n", bus_id);
    }
}

/* It works through the shim, and then opens the driver again where the shim is not. */
CASE(in_a_namespace) {
    CUdeviceptr a;
    open_driver();
    begin();
    OK(CALL(cuMemAlloc, "_v2", &a, GIB));
    driver = dlmopen(LM_ID_NEWLM, arguments[3], RTLD_NOW);
    begin();
    exit(CALL(cuMemAlloc, "_v2", &a, 20 * GIB));
}

CASE(exports) {
    open_driver();
    for (char **name = arguments + 3; *name; name++) printf("%d", dlsym(driver, *name) != NULL);
}

CASE(private_tables) {
    const void *table;
    CUuuid which = {{0}};
    open_driver();
    EQUAL(CALL(cuGetExportTable, "", &table, &which) != CUDA_SUCCESS, 1);
}

/* Stays until the harness has had time to look at it. */
CASE(lingering) {
    open_driver();
    begin();
    usleep(atoi(arguments[3]) * 1000);
}
