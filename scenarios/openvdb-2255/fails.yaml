# yaml-language-server: $schema=../../schema/scenario.json
# An eighth of an L4 has no memory pools.
version: 1
report: https://github.com/AcademySoftwareFoundation/openvdb/issues/2255
assumed:
  - a request of 1 MiB
device: l4-3q
run: [public-report, nanovdb-pools]
on: [gpu, dry]
expect:
  verdict: unsupported
  call: cuMemAllocAsync
  code: 801
  stdout: "memory pools supported: 0"
