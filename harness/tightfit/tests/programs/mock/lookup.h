/* cuGetProcAddress. A caller from the future gets an allocator that no header has. */

API cuMemAlloc_v9(uint64_t *address, uint64_t bytes) { return bytes ? cuMemAlloc_v2(address, bytes) : 0; }

API cuGetProcAddress(const char *name, void **out, int version, uint64_t flags) {
#define OFFER(base, suffix) if (!strcmp(name, #base)) return *out = base##suffix, 0;
    if (version >= 99000) OFFER(cuMemAlloc, _v9)
    OFFER(cuGetProcAddress, ) OFFER(cuInit, ) OFFER(cuDriverGetVersion, ) OFFER(cuDeviceGetCount, )
    OFFER(cuDeviceGetName, ) OFFER(cuDeviceGetUuid, _v2) OFFER(cuDeviceGetAttribute, )
    OFFER(cuDeviceGetPCIBusId, ) OFFER(cuDeviceGetByPCIBusId, ) OFFER(cuDevicePrimaryCtxRetain, )
    OFFER(cuCtxSetCurrent, ) OFFER(cuMemAlloc, _v2) OFFER(cuMemFree, _v2)
    return 500;
}
