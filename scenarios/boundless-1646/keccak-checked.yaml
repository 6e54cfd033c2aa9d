# Upstream's kernels give the Merkle roots of its CPU HAL while the device poses as the report's.
version: 1
report: https://github.com/boundless-xyz/boundless/issues/1646
assumed:
  - po2 10
device: rtx-5080
run: [../../target/cuda/bin/risc0-keccak, "10", --check]
built_by: ci/build-cuda-workloads risc0
on: [gpu]
expect:
  verdict: fits
  stdout: the four Merkle roots are equal to the CPU's
