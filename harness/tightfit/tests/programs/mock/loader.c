/* A libcuda.so.1 that only forwards to the real one, at the path INNER, as WSL2's does. */
#include <dlfcn.h>

#define FORWARD(name)                                                                 \
    int name(long a, long b, long c, long d) {                                        \
        return ((int (*)(long, long, long, long))dlsym(dlopen(INNER, RTLD_NOW), #name))(a, b, c, d); \
    }

FORWARD(cuGetProcAddress) FORWARD(cuInit) FORWARD(cuDeviceGetCount) FORWARD(cuDeviceGet) FORWARD(cuDeviceGetUuid_v2)
FORWARD(cuDevicePrimaryCtxRetain) FORWARD(cuCtxSetCurrent) FORWARD(cuCtxGetCurrent) FORWARD(cuMemAlloc_v2)
