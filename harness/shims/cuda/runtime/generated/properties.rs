// Made by tools/generate/cuda-abi from NVIDIA's public headers.
[
Layout { major: 11, size: 728, uuid: 256, total: 288, fields: &[
    (296, 8), // sharedMemPerBlock
    (304, 12), // regsPerBlock
    (308, 10), // warpSize
    (312, 11), // memPitch
    (320, 1), // maxThreadsPerBlock
    (324, 2), (328, 3), (332, 4), // maxThreadsDim
    (336, 5), (340, 6), (344, 7), // maxGridSize
    (348, 13), // clockRate
    (352, 9), // totalConstMem
    (360, 75), // major
    (364, 76), // minor
    (368, 14), // textureAlignment
    (376, 51), // texturePitchAlignment
    (384, 15), // deviceOverlap
    (388, 16), // multiProcessorCount
    (392, 17), // kernelExecTimeoutEnabled
    (396, 18), // integrated
    (400, 19), // canMapHostMemory
    (404, 20), // computeMode
    (408, 21), // maxTexture1D
    (412, 77), // maxTexture1DMipmap
    (416, 69), // maxTexture1DLinear
    (420, 22), (424, 23), // maxTexture2D
    (428, 73), (432, 74), // maxTexture2DMipmap
    (436, 70), (440, 71), (444, 72), // maxTexture2DLinear
    (448, 45), (452, 46), // maxTexture2DGather
    (456, 24), (460, 25), (464, 26), // maxTexture3D
    (468, 47), (472, 48), (476, 49), // maxTexture3DAlt
    (480, 52), // maxTextureCubemap
    (484, 42), (488, 43), // maxTexture1DLayered
    (492, 27), (496, 28), (500, 29), // maxTexture2DLayered
    (504, 53), (508, 54), // maxTextureCubemapLayered
    (512, 55), // maxSurface1D
    (516, 56), (520, 57), // maxSurface2D
    (524, 58), (528, 59), (532, 60), // maxSurface3D
    (536, 61), (540, 62), // maxSurface1DLayered
    (544, 63), (548, 64), (552, 65), // maxSurface2DLayered
    (556, 66), // maxSurfaceCubemap
    (560, 67), (564, 68), // maxSurfaceCubemapLayered
    (568, 30), // surfaceAlignment
    (576, 31), // concurrentKernels
    (580, 32), // ECCEnabled
    (584, 33), // pciBusID
    (588, 34), // pciDeviceID
    (592, 50), // pciDomainID
    (596, 35), // tccDriver
    (600, 40), // asyncEngineCount
    (604, 41), // unifiedAddressing
    (608, 36), // memoryClockRate
    (612, 37), // memoryBusWidth
    (616, 38), // l2CacheSize
    (620, 108), // persistingL2CacheMaxSize
    (624, 39), // maxThreadsPerMultiProcessor
    (628, 78), // streamPrioritiesSupported
    (632, 79), // globalL1CacheSupported
    (636, 80), // localL1CacheSupported
    (640, 81), // sharedMemPerMultiprocessor
    (648, 82), // regsPerMultiprocessor
    (652, 83), // managedMemory
    (656, 84), // isMultiGpuBoard
    (660, 85), // multiGpuBoardGroupID
    (664, 86), // hostNativeAtomicSupported
    (668, 87), // singleToDoublePrecisionPerfRatio
    (672, 88), // pageableMemoryAccess
    (676, 89), // concurrentManagedAccess
    (680, 90), // computePreemptionSupported
    (684, 91), // canUseHostPointerForRegisteredMem
    (688, 95), // cooperativeLaunch
    (692, 96), // cooperativeMultiDeviceLaunch
    (696, 97), // sharedMemPerBlockOptin
    (704, 100), // pageableMemoryAccessUsesHostPageTables
    (708, 101), // directManagedMemAccessFromHost
    (712, 106), // maxBlocksPerMultiProcessor
    (716, 109), // accessPolicyMaxWindowSize
    (720, 111), // reservedSharedMemPerBlock
] },
Layout { major: 12, size: 1032, uuid: 256, total: 288, fields: &[
    (296, 8), // sharedMemPerBlock
    (304, 12), // regsPerBlock
    (308, 10), // warpSize
    (312, 11), // memPitch
    (320, 1), // maxThreadsPerBlock
    (324, 2), (328, 3), (332, 4), // maxThreadsDim
    (336, 5), (340, 6), (344, 7), // maxGridSize
    (348, 13), // clockRate
    (352, 9), // totalConstMem
    (360, 75), // major
    (364, 76), // minor
    (368, 14), // textureAlignment
    (376, 51), // texturePitchAlignment
    (384, 15), // deviceOverlap
    (388, 16), // multiProcessorCount
    (392, 17), // kernelExecTimeoutEnabled
    (396, 18), // integrated
    (400, 19), // canMapHostMemory
    (404, 20), // computeMode
    (408, 21), // maxTexture1D
    (412, 77), // maxTexture1DMipmap
    (416, 69), // maxTexture1DLinear
    (420, 22), (424, 23), // maxTexture2D
    (428, 73), (432, 74), // maxTexture2DMipmap
    (436, 70), (440, 71), (444, 72), // maxTexture2DLinear
    (448, 45), (452, 46), // maxTexture2DGather
    (456, 24), (460, 25), (464, 26), // maxTexture3D
    (468, 47), (472, 48), (476, 49), // maxTexture3DAlt
    (480, 52), // maxTextureCubemap
    (484, 42), (488, 43), // maxTexture1DLayered
    (492, 27), (496, 28), (500, 29), // maxTexture2DLayered
    (504, 53), (508, 54), // maxTextureCubemapLayered
    (512, 55), // maxSurface1D
    (516, 56), (520, 57), // maxSurface2D
    (524, 58), (528, 59), (532, 60), // maxSurface3D
    (536, 61), (540, 62), // maxSurface1DLayered
    (544, 63), (548, 64), (552, 65), // maxSurface2DLayered
    (556, 66), // maxSurfaceCubemap
    (560, 67), (564, 68), // maxSurfaceCubemapLayered
    (568, 30), // surfaceAlignment
    (576, 31), // concurrentKernels
    (580, 32), // ECCEnabled
    (584, 33), // pciBusID
    (588, 34), // pciDeviceID
    (592, 50), // pciDomainID
    (596, 35), // tccDriver
    (600, 40), // asyncEngineCount
    (604, 41), // unifiedAddressing
    (608, 36), // memoryClockRate
    (612, 37), // memoryBusWidth
    (616, 38), // l2CacheSize
    (620, 108), // persistingL2CacheMaxSize
    (624, 39), // maxThreadsPerMultiProcessor
    (628, 78), // streamPrioritiesSupported
    (632, 79), // globalL1CacheSupported
    (636, 80), // localL1CacheSupported
    (640, 81), // sharedMemPerMultiprocessor
    (648, 82), // regsPerMultiprocessor
    (652, 83), // managedMemory
    (656, 84), // isMultiGpuBoard
    (660, 85), // multiGpuBoardGroupID
    (664, 86), // hostNativeAtomicSupported
    (668, 87), // singleToDoublePrecisionPerfRatio
    (672, 88), // pageableMemoryAccess
    (676, 89), // concurrentManagedAccess
    (680, 90), // computePreemptionSupported
    (684, 91), // canUseHostPointerForRegisteredMem
    (688, 95), // cooperativeLaunch
    (692, 96), // cooperativeMultiDeviceLaunch
    (696, 97), // sharedMemPerBlockOptin
    (704, 100), // pageableMemoryAccessUsesHostPageTables
    (708, 101), // directManagedMemAccessFromHost
    (712, 106), // maxBlocksPerMultiProcessor
    (716, 109), // accessPolicyMaxWindowSize
    (720, 111), // reservedSharedMemPerBlock
    (728, 99), // hostRegisterSupported
    (732, 112), // sparseCudaArraySupported
    (736, 113), // hostRegisterReadOnlySupported
    (740, 114), // timelineSemaphoreInteropSupported
    (744, 115), // memoryPoolsSupported
    (748, 116), // gpuDirectRDMASupported
    (752, 117), // gpuDirectRDMAFlushWritesOptions
    (756, 118), // gpuDirectRDMAWritesOrdering
    (760, 119), // memoryPoolSupportedHandleTypes
    (764, 121), // deferredMappingCudaArraySupported
    (768, 125), // ipcEventSupported
    (772, 120), // clusterLaunch
    (776, 129), // unifiedFunctionPointers
] },
Layout { major: 13, size: 1008, uuid: 256, total: 288, fields: &[
    (296, 8), // sharedMemPerBlock
    (304, 12), // regsPerBlock
    (308, 10), // warpSize
    (312, 11), // memPitch
    (320, 1), // maxThreadsPerBlock
    (324, 2), (328, 3), (332, 4), // maxThreadsDim
    (336, 5), (340, 6), (344, 7), // maxGridSize
    (352, 9), // totalConstMem
    (360, 75), // major
    (364, 76), // minor
    (368, 14), // textureAlignment
    (376, 51), // texturePitchAlignment
    (384, 16), // multiProcessorCount
    (388, 18), // integrated
    (392, 19), // canMapHostMemory
    (396, 21), // maxTexture1D
    (400, 77), // maxTexture1DMipmap
    (404, 22), (408, 23), // maxTexture2D
    (412, 73), (416, 74), // maxTexture2DMipmap
    (420, 70), (424, 71), (428, 72), // maxTexture2DLinear
    (432, 45), (436, 46), // maxTexture2DGather
    (440, 24), (444, 25), (448, 26), // maxTexture3D
    (452, 47), (456, 48), (460, 49), // maxTexture3DAlt
    (464, 52), // maxTextureCubemap
    (468, 42), (472, 43), // maxTexture1DLayered
    (476, 27), (480, 28), (484, 29), // maxTexture2DLayered
    (488, 53), (492, 54), // maxTextureCubemapLayered
    (496, 55), // maxSurface1D
    (500, 56), (504, 57), // maxSurface2D
    (508, 58), (512, 59), (516, 60), // maxSurface3D
    (520, 61), (524, 62), // maxSurface1DLayered
    (528, 63), (532, 64), (536, 65), // maxSurface2DLayered
    (540, 66), // maxSurfaceCubemap
    (544, 67), (548, 68), // maxSurfaceCubemapLayered
    (552, 30), // surfaceAlignment
    (560, 31), // concurrentKernels
    (564, 32), // ECCEnabled
    (568, 33), // pciBusID
    (572, 34), // pciDeviceID
    (576, 50), // pciDomainID
    (580, 35), // tccDriver
    (584, 40), // asyncEngineCount
    (588, 41), // unifiedAddressing
    (592, 37), // memoryBusWidth
    (596, 38), // l2CacheSize
    (600, 108), // persistingL2CacheMaxSize
    (604, 39), // maxThreadsPerMultiProcessor
    (608, 78), // streamPrioritiesSupported
    (612, 79), // globalL1CacheSupported
    (616, 80), // localL1CacheSupported
    (624, 81), // sharedMemPerMultiprocessor
    (632, 82), // regsPerMultiprocessor
    (636, 83), // managedMemory
    (640, 84), // isMultiGpuBoard
    (644, 85), // multiGpuBoardGroupID
    (648, 86), // hostNativeAtomicSupported
    (652, 88), // pageableMemoryAccess
    (656, 89), // concurrentManagedAccess
    (660, 90), // computePreemptionSupported
    (664, 91), // canUseHostPointerForRegisteredMem
    (668, 95), // cooperativeLaunch
    (672, 97), // sharedMemPerBlockOptin
    (680, 100), // pageableMemoryAccessUsesHostPageTables
    (684, 101), // directManagedMemAccessFromHost
    (688, 106), // maxBlocksPerMultiProcessor
    (692, 109), // accessPolicyMaxWindowSize
    (696, 111), // reservedSharedMemPerBlock
    (704, 99), // hostRegisterSupported
    (708, 112), // sparseCudaArraySupported
    (712, 113), // hostRegisterReadOnlySupported
    (716, 114), // timelineSemaphoreInteropSupported
    (720, 115), // memoryPoolsSupported
    (724, 116), // gpuDirectRDMASupported
    (728, 117), // gpuDirectRDMAFlushWritesOptions
    (732, 118), // gpuDirectRDMAWritesOrdering
    (736, 119), // memoryPoolSupportedHandleTypes
    (740, 121), // deferredMappingCudaArraySupported
    (744, 125), // ipcEventSupported
    (748, 120), // clusterLaunch
    (752, 129), // unifiedFunctionPointers
    (756, 130), // deviceNumaConfig
    (760, 131), // deviceNumaId
    (764, 133), // mpsEnabled
    (768, 134), // hostNumaId
    (772, 139), // gpuPciDeviceID
    (776, 140), // gpuPciSubsystemID
    (780, 143), // hostNumaMultinodeIpcSupported
] },
]
