# A twin on CLUE's own code: CMSSW's caching allocator needs no pools.
version: 1
report: https://github.com/cms-sw/cmssw/issues/47270
assumed:
  - CLUEstering 2.2.9, which has the report's kernels and allocators, in place of CMSSW
  - made-up points
device: h100l-1-12c
run: [../../target/cuda/bin/cluestering-caching]
built_by: tools/build-cuda-workloads cluestering
on: [dry, {trace: alpaka-caching.trace}]
expect:
  verdict: fits
  stdout: clustered
