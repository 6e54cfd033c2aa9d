# A twin on CLUE's own code: the failing build passes on a slice that is not a vGPU.
version: 1
report: https://github.com/cms-sw/cmssw/issues/47270
assumed:
  - CLUEstering 2.2.9, which has the report's kernels and allocators, in place of CMSSW
  - made-up points
  - the device
device: h100-nvl-mig-1g.12gb
run: [../../target/cuda/bin/cluestering-stream-ordered]
built_by: tools/build-cuda-workloads cluestering
on: [dry, {trace: alpaka-stream-ordered-with-pools.trace}]
expect:
  verdict: fits
  stdout: clustered
