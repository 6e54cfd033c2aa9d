/* As much of the driver's interface as the test programs use, so that they build with no toolkit.
   `ci/checks/cuda-headers` builds the same programs against NVIDIA's header. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef int CUresult, CUdevice;
typedef uint64_t cuuint64_t;
typedef unsigned long long CUdeviceptr, CUmemGenericAllocationHandle;
typedef struct opaque *CUcontext, *CUstream, *CUevent, *CUmodule, *CUlibrary, *CUfunction, *CUkernel,
    *CUmemoryPool, *CUarray, *CUmipmappedArray, *CUgraph, *CUgraphNode, *CUgraphExec, *CUlinkState;
typedef struct { char bytes[16]; } CUuuid;
typedef struct { char bytes[64]; } CUipcMemHandle;
typedef int CUlibraryOption;

enum {
    CUDA_SUCCESS = 0, CUDA_ERROR_INVALID_VALUE = 1, CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_INITIALIZED = 3, CUDA_ERROR_NO_DEVICE = 100, CUDA_ERROR_INVALID_DEVICE = 101,
    CUDA_ERROR_INVALID_IMAGE = 200, CUDA_ERROR_INVALID_CONTEXT = 201, CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
    CUDA_ERROR_INVALID_HANDLE = 400, CUDA_ERROR_NOT_FOUND = 500, CUDA_ERROR_ILLEGAL_ADDRESS = 700,
    CUDA_ERROR_NOT_SUPPORTED = 801, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED = 901, CU_STREAM_CAPTURE_MODE_RELAXED = 2,
    CU_LIMIT_MALLOC_HEAP_SIZE = 2, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1,
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID = 33,
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY = 83,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102,
    CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
    CU_LIMIT_STACK_SIZE = 0, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
    CU_MEM_ALLOCATION_TYPE_PINNED = 1, CU_MEM_LOCATION_TYPE_DEVICE = 1, CU_MEM_LOCATION_TYPE_HOST_NUMA = 3,
    CU_MEM_ATTACH_GLOBAL = 1, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
    CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7, CU_MEMPOOL_ATTR_USED_MEM_HIGH = 8,
    CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT = 2, CU_STREAM_CAPTURE_MODE_GLOBAL = 0,
    CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM = 2, CU_LIBRARY_BINARY_IS_PRESERVED = 1,
    CU_AD_FORMAT_FLOAT = 0x20, CU_JIT_INPUT_PTX = 1,
};
#define CU_STREAM_PER_THREAD ((CUstream)2)

typedef struct { int type, id; } CUmemLocation;
typedef struct { int type, requestedHandleTypes; CUmemLocation location; void *win32; char flags[8]; } CUmemAllocationProp;
typedef struct { int allocType, handles; CUmemLocation location; void *win32; size_t maxSize; char rest[56]; } CUmemPoolProps;
typedef struct { size_t Width, Height, Depth; int Format; unsigned NumChannels, Flags; } CUDA_ARRAY3D_DESCRIPTOR;
typedef struct { CUmemPoolProps poolProps; void *access; size_t count, bytesize; CUdeviceptr dptr; } CUDA_MEM_ALLOC_NODE_PARAMS;
typedef struct {
    CUfunction func;
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    void **kernelParams, **extra;
    CUkernel kern;
    CUcontext ctx;
} CUDA_KERNEL_NODE_PARAMS;
typedef struct {
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    CUstream hStream;
    void *attrs;
    unsigned numAttrs;
} CUlaunchConfig;

/* With STUB, this file is the library to link against. */
#ifdef STUB
#define API(name, suffix, ...) int name##suffix(void) { return 34; }
#else
#define API(name, suffix, ...) CUresult name(__VA_ARGS__) __asm__(#name #suffix);
#endif

API(cuInit, , unsigned)
API(cuDriverGetVersion, , int *)
API(cuGetProcAddress, _v2, const char *, void **, int, cuuint64_t, void *)
API(cuGetExportTable, , const void **, const CUuuid *)
API(cuDeviceGet, , CUdevice *, int)
API(cuDeviceGetCount, , int *)
API(cuDeviceGetName, , char *, int, CUdevice)
API(cuDeviceGetDevResource, , CUdevice, void *, int)
API(cuDeviceGetUuid, _v2, CUuuid *, CUdevice)
API(cuDeviceGetPCIBusId, , char *, int, CUdevice)
API(cuDeviceGetByPCIBusId, , CUdevice *, const char *)
API(cuDeviceGetAttribute, , int *, int, CUdevice)
API(cuDeviceTotalMem, _v2, size_t *, CUdevice)
API(cuDevicePrimaryCtxRetain, , CUcontext *, CUdevice)
API(cuDevicePrimaryCtxRelease, _v2, CUdevice)
API(cuDevicePrimaryCtxReset, _v2, CUdevice)
API(cuCtxCreate, _v4, CUcontext *, void *, unsigned, CUdevice)
API(cuCtxDestroy, _v2, CUcontext)
API(cuCtxSetCurrent, , CUcontext)
API(cuCtxSynchronize, , void)
API(cuCtxSetLimit, , int, size_t)
API(cuCtxGetLimit, , size_t *, int)
API(cuStreamCreate, , CUstream *, unsigned)
API(cuStreamSynchronize, , CUstream)
API(cuStreamWaitEvent, , CUstream, CUevent, unsigned)
API(cuStreamBeginCapture, _v2, CUstream, int)
API(cuStreamEndCapture, , CUstream, CUgraph *)
API(cuEventCreate, , CUevent *, unsigned)
API(cuEventRecord, , CUevent, CUstream)
API(cuMemGetInfo, _v2, size_t *, size_t *)
API(cuMemAlloc, _v2, CUdeviceptr *, size_t)
API(cuMemFree, _v2, CUdeviceptr)
API(cuMemcpyHtoD, _v2, CUdeviceptr, const void *, size_t)
API(cuMemcpyHtoDAsync, _v2, CUdeviceptr, const void *, size_t, CUstream)
API(cuMemcpyDtoH, _v2, void *, CUdeviceptr, size_t)
API(cuMemcpyDtoHAsync, _v2, void *, CUdeviceptr, size_t, CUstream)
API(cuMemcpyDtoD, _v2, CUdeviceptr, CUdeviceptr, size_t)
API(cuMemsetD32, _v2, CUdeviceptr, unsigned, size_t)
API(cuStreamWriteValue32, _v2, CUstream, CUdeviceptr, unsigned, unsigned)
API(cuStreamWaitValue32, _v2, CUstream, CUdeviceptr, unsigned, unsigned)
API(cuStreamQuery, , CUstream)
API(cuLaunchHostFunc, , CUstream, void (*)(void *), void *)
API(cuMemAllocManaged, , CUdeviceptr *, size_t, unsigned)
API(cuMemHostAlloc, , void **, size_t, unsigned)
API(cuMemFreeHost, , void *)
API(cuMemHostRegister, _v2, void *, size_t, unsigned)
API(cuMipmappedArrayCreate, , CUmipmappedArray *, const CUDA_ARRAY3D_DESCRIPTOR *, unsigned)
API(cuMipmappedArrayDestroy, , CUmipmappedArray)
API(cuMemAllocAsync, , CUdeviceptr *, size_t, CUstream)
API(cuMemAllocFromPoolAsync, , CUdeviceptr *, size_t, CUmemoryPool, CUstream)
API(cuMemFreeAsync, , CUdeviceptr, CUstream)
API(cuDeviceGetDefaultMemPool, , CUmemoryPool *, CUdevice)
API(cuDeviceSetMemPool, , CUdevice, CUmemoryPool)
API(cuMemPoolCreate, , CUmemoryPool *, const CUmemPoolProps *)
API(cuMemPoolTrimTo, , CUmemoryPool, size_t)
API(cuMemPoolSetAttribute, , CUmemoryPool, int, void *)
API(cuMemPoolGetAttribute, , CUmemoryPool, int, void *)
API(cuMemGetAllocationGranularity, , size_t *, const CUmemAllocationProp *, int)
API(cuMemAddressReserve, , CUdeviceptr *, size_t, size_t, CUdeviceptr, unsigned long long)
API(cuMemAddressFree, , CUdeviceptr, size_t)
API(cuMemCreate, , CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, unsigned long long)
API(cuMemRelease, , CUmemGenericAllocationHandle)
API(cuMemRetainAllocationHandle, , CUmemGenericAllocationHandle *, void *)
API(cuMemMap, , CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long)
API(cuMemUnmap, , CUdeviceptr, size_t)
API(cuMemImportFromShareableHandle, , CUmemGenericAllocationHandle *, void *, int)
API(cuMemExportToShareableHandle, , void *, CUmemGenericAllocationHandle, int, unsigned long long)
API(cuIpcGetMemHandle, , CUipcMemHandle *, CUdeviceptr)
API(cuIpcOpenMemHandle, _v2, CUdeviceptr *, CUipcMemHandle, unsigned)
API(cuIpcCloseMemHandle, , CUdeviceptr)
API(cuModuleLoadData, , CUmodule *, const void *)
API(cuModuleLoad, , CUmodule *, const char *)
API(cuModuleUnload, , CUmodule)
API(cuModuleGetFunction, , CUfunction *, CUmodule, const char *)
API(cuModuleEnumerateFunctions, , CUfunction *, unsigned, CUmodule)
API(cuModuleGetGlobal, _v2, CUdeviceptr *, size_t *, CUmodule, const char *)
API(cuLibraryLoadData, , CUlibrary *, const void *, void *, void **, unsigned, CUlibraryOption *, void **, unsigned)
API(cuLibraryUnload, , CUlibrary)
API(cuLibraryGetKernel, , CUkernel *, CUlibrary, const char *)
API(cuLibraryGetGlobal, , CUdeviceptr *, size_t *, CUlibrary, const char *)
API(cuKernelGetFunction, , CUfunction *, CUkernel)
API(cuLinkCreate, _v2, unsigned, void *, void **, CUlinkState *)
API(cuLinkAddData, _v2, CUlinkState, int, void *, size_t, const char *, unsigned, void *, void **)
API(cuLinkAddFile, _v2, CUlinkState, int, const char *, unsigned, void *, void **)
API(cuLinkComplete, , CUlinkState, void **, size_t *)
API(cuFuncSetAttribute, , CUfunction, int, int)
API(cuLaunchKernel, , CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void **, void **)
API(cuLaunchCooperativeKernel, , CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void **)
API(cuFuncGetAttribute, , int *, int, CUfunction)
API(cuOccupancyMaxActiveBlocksPerMultiprocessor, , int *, CUfunction, int, size_t)
API(cuLaunchKernelEx, , const CUlaunchConfig *, CUfunction, void **, void **)
API(cuGraphCreate, , CUgraph *, unsigned)
API(cuGraphAddKernelNode, _v2, CUgraphNode *, CUgraph, const CUgraphNode *, size_t, const CUDA_KERNEL_NODE_PARAMS *)
API(cuGraphAddChildGraphNode, , CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUgraph)
API(cuGraphAddMemAllocNode, , CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUDA_MEM_ALLOC_NODE_PARAMS *)
API(cuGraphExecKernelNodeSetParams, _v2, CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *)
API(cuGraphInstantiateWithFlags, , CUgraphExec *, CUgraph, unsigned long long)
API(cuGraphLaunch, , CUgraphExec, CUstream)
API(cuDeviceGraphMemTrim, , CUdevice)
API(cuDeviceGetGraphMemAttribute, , CUdevice, int, void *)
