# The report, on CLUE's own code and real alpaka: the vGPU has no memory pools.
version: 1
report: https://github.com/cms-sw/cmssw/issues/47270
assumed:
  - CLUEstering 2.2.9, which has the report's kernels and allocators, in place of CMSSW
  - made-up points
device: h100l-1-12c
run: [../../target/cuda/bin/cluestering-stream-ordered]
built_by: tools/build-cuda-workloads cluestering
on: [dry, {trace: alpaka-stream-ordered.trace}]
expect:
  verdict: unsupported
  call: cuMemAllocAsync
  code: 801
  stderr: cudaErrorNotSupported
