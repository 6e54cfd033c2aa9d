#include "check.h"

static CUdeviceptr a, b;
static const CUmemAllocationProp ON_DEVICE = {
    .type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

static cuuint64_t pool_figure(CUmemoryPool pool, int which) {
    cuuint64_t value;
    OK(cuMemPoolGetAttribute(pool, which, &value));
    return value;
}

CASE(too_much) {
    start();
    TAKES(cuMemAlloc(&a, 10 * GIB + 1), 10 * GIB + 2 * MIB);
    exit(cuMemAlloc(&b, 6 * GIB));
}

CASE(bad_calls_take_nothing) {
    EQUAL(cuMemAlloc(&a, MIB), CUDA_ERROR_NOT_INITIALIZED);
    OK(cuInit(0));
    EQUAL(cuMemAlloc(&a, 100 * GIB), CUDA_ERROR_INVALID_CONTEXT);
    start();
    long long before = free_bytes();
    EQUAL(cuMemAlloc(NULL, GIB), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAlloc(&a, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemFree(0xdead000), CUDA_ERROR_INVALID_VALUE);
    EQUAL(free_bytes(), before);
    OK(cuMemAlloc(&a, GIB));
    EQUAL(cuMemFreeHost((void *)a), CUDA_ERROR_INVALID_VALUE);
    TAKES(cuMemFree(a), -GIB);
}

CASE(free_through_the_other_api) {
    start();
    TAKES(cuMemAlloc(&a, GIB), GIB);
    TAKES(cuMemFreeAsync(a, NULL), -GIB);
    TAKES(cuMemAllocAsync(&a, GIB, NULL), GIB);
    TAKES(cuMemFree(a), -GIB);
}

CASE(pool_retains) {
    CUmemoryPool pool;
    cuuint64_t keep = -1, zero = 0;
    start();
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep));
    TAKES(cuMemAllocAsync(&a, 100 * MIB, NULL), 128 * MIB);
    TAKES(cuMemFreeAsync(a, NULL) || cuStreamSynchronize(NULL), 0);
    EQUAL(pool_figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 128 * MIB);
    EQUAL(pool_figure(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    EQUAL(pool_figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 100 * MIB);
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &zero));
    EQUAL(pool_figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 0);
    TAKES(cuMemPoolTrimTo(pool, 64 * MIB), -64 * MIB);
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &zero));
    TAKES(cuCtxSynchronize(), -64 * MIB);
}

CASE(pool_with_a_limit) {
    CUmemoryPool pool;
    CUmemPoolProps properties = {
        .allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = ON_DEVICE.location, .maxSize = 64 * MIB};
    start();
    OK(cuMemAllocAsync(&a, GIB, NULL));
    OK(cuMemPoolCreate(&pool, &properties));
    TAKES(cuMemAllocFromPoolAsync(&a, 64 * MIB, pool, NULL), 64 * MIB);
    OK(cuDeviceSetMemPool(0, pool));
    REFUSED(cuMemAllocAsync(&b, MIB, NULL));
}

CASE(virtual_memory_needs_no_context) {
    CUmemGenericAllocationHandle handle;
    OK(cuInit(0));
    OK(cuMemCreate(&handle, 10 * GIB, &ON_DEVICE, 0));
    exit(cuMemCreate(&handle, 10 * GIB, &ON_DEVICE, 0));
}

CASE(virtual_memory_on_the_host) {
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp on_host = ON_DEVICE;
    on_host.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
    start();
    TAKES(cuMemCreate(&handle, 512 * MIB, &on_host, 0), 0);
    TAKES(cuMemRelease(handle), 0);
}

CASE(virtual_memory_lives_while_held_or_mapped) {
    CUmemGenericAllocationHandle first, second;
    start();
    OK(cuMemAddressReserve(&a, 4 * GIB, 0, 0, 0));
    TAKES(cuMemCreate(&first, GIB, &ON_DEVICE, 0) || cuMemCreate(&second, GIB, &ON_DEVICE, 0), 2 * GIB);
    OK(cuMemMap(a, GIB, 0, first, 0) || cuMemMap(a + GIB, GIB, 0, second, 0));
    TAKES(cuMemRelease(first) || cuMemRelease(second), 0);
    OK(cuMemRetainAllocationHandle(&second, (void *)(a + GIB + 5)));
    TAKES(cuMemUnmap(a, 2 * GIB), -GIB);
    TAKES(cuMemRelease(second), -GIB);
}

CASE(address_space_limit) {
    start();
    OK(cuMemAddressReserve(&a, 32 * GIB, 0, 0, 0));
    REFUSED(cuMemAddressReserve(&b, 32 * GIB, 0, 0, 0));
    OK(cuMemAddressFree(a, 32 * GIB));
    OK(cuMemAddressReserve(&b, 32 * GIB, 0, 0, 0));
}

CASE(pinned_limit) {
    static char page[4096];
    void *blocks[5];
    start();
    for (int i = 0; i < 4; i++) TAKES(cuMemHostAlloc(&blocks[i], 256 * MIB, 0), 0);
    REFUSED(cuMemHostAlloc(&blocks[4], 256 * MIB, 0));
    REFUSED(cuMemHostRegister(page, sizeof page, 0));
    OK(cuMemFreeHost(blocks[0]));
    OK(cuMemHostRegister(page, sizeof page, 0));
}

CASE(managed_is_not_charged) {
    start();
    TAKES(cuMemAllocManaged(&a, 20 * GIB, CU_MEM_ATTACH_GLOBAL), 0);
    ((char *)a)[20 * GIB - 1] = 1;
}

CASE(mipmaps) {
    CUmipmappedArray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {.Width = 4096, .Height = 4096, .Format = CU_AD_FORMAT_FLOAT, .NumChannels = 4};
    start();
    TAKES(cuMipmappedArrayCreate(&array, &shape, 3), (256 + 64 + 16) * MIB);
    TAKES(cuMipmappedArrayDestroy(array), -(256 + 64 + 16) * MIB);
}

/* The attributes and the calls that three switches govern, as one line. */
CASE(capabilities) {
    CUmemoryPool pool;
    CUmemGenericAllocationHandle handle;
    size_t unit;
    start();
    printf("pools %d %d", attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED), cuMemAllocAsync(&a, MIB, NULL));
    printf(" %d, ", cuDeviceGetDefaultMemPool(&pool, 0));
    printf("managed %d %d, ", attribute(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY), cuMemAllocManaged(&a, MIB, CU_MEM_ATTACH_GLOBAL));
    printf("vmm %d %d %d %d\n", attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED),
           cuMemGetAllocationGranularity(&unit, &ON_DEVICE, 0), cuMemAddressReserve(&a, GIB, 0, 0, 0),
           cuMemCreate(&handle, GIB, &ON_DEVICE, 0));
    OK(cuMemAlloc(&a, MIB));
}

CASE(looks_before_it_uses_a_pool) {
    start();
    OK(attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) ? cuMemAllocAsync(&a, MIB, NULL) : cuMemAlloc(&a, MIB));
}

CASE(uses_a_pool) {
    start();
    exit(cuMemAllocAsync(&a, 5 * MIB, NULL) != 0);
}

/* Two ways to one call, which have the same depth and differ only two frames up. */
static CUresult take_some(long long size) {
    CUdeviceptr taken;
    return cuMemAlloc(&taken, size);
}

CUresult by_one_way(long long size) { return take_some(size); }
CUresult by_another_way(long long size) { return take_some(size); }

CASE(two_ways) {
    CUresult (*ways[])(long long) = {by_one_way, by_another_way};
    start();
    for (int turn = 0; turn < 6; turn++) {
        int is_last = turn == 4 + atoi(arguments[2]);
        if (ways[turn % 2](is_last ? 100 * GIB : 64 * MIB)) exit(1);
    }
}
