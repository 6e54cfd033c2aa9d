# The report: the vGPU has no memory pools, and plenty of memory.
# The program is tightfit's own CLUE, which needs no nvcc. The alpaka scenarios have the real one.
version: 1
report: https://github.com/cms-sw/cmssw/issues/47270
assumed:
  - buffer sizes worked out from the experiment's structs
  - made-up hits
device: h100l-1-12c
run: [clue-cuda, --allocator, stream-ordered]
on: [gpu, dry]
expect:
  verdict: unsupported
  call: cuMemAllocAsync
  code: 801
  stderr: CUDA_ERROR_NOT_SUPPORTED
