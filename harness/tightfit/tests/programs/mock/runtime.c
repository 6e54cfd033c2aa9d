/* A libcudart for `doctor` to find. With MOCK_RUNTIME=fussy it fails on any card but the mock's,
   and with MOCK_RUNTIME=broken on all. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define DRIVER(name) ((int (*)())dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

int cudaMalloc(void **address, size_t size) {
    const char *mood = getenv("MOCK_RUNTIME") ?: "";
    char name[64];
    void *context;
    if (!strcmp(mood, "broken") || DRIVER(cuInit)(0) || DRIVER(cuDeviceGetName)(name, 64, 0)) return 35;
    if (!strcmp(mood, "fussy") && !strstr(name, "Mock")) return 103;
    return DRIVER(cuCtxCreate_v2)(&context, 0, 0) ?: DRIVER(cuMemAlloc_v2)(address, size);
}

int cudaFree(void *address) { return DRIVER(cuMemFree_v2)(address); }
