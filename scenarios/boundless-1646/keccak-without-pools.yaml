# sppark calls cudaMallocAsync as it starts, so no size runs on the vGPU of cmssw#47270.
version: 1
report: https://github.com/boundless-xyz/boundless/issues/1646
assumed:
  - the device, which is from another report
device: h100l-1-12c
run: [../../target/cuda/bin/risc0-keccak, "16"]
built_by: ci/build-cuda-workloads risc0
on: [gpu, {trace: keccak-16.trace}]
expect:
  verdict: unsupported
  call: cuMemAllocAsync
  code: 801
