# CLUE's own kernels find the clusters that the points were made from, with either allocator.
version: 1
report: https://github.com/cms-sw/cmssw/issues/47270
assumed:
  - CLUEstering 2.2.9, which has the report's kernels and allocators, in place of CMSSW
  - made-up points
  - a MIG slice with memory pools, so that both allocators work
device: h100-nvl-mig-1g.12gb
each:
  allocator: [caching, stream-ordered]
run: ["../../target/cuda/bin/cluestering-{{allocator}}"]
built_by: tools/build-cuda-workloads cluestering
on: [gpu, cpu]
expect:
  verdict: fits
  stdout: 64 clusters of at most 1521 points, 666 outliers
