# The prover's seal verifies while the device poses as the report's.
version: 1
report: https://github.com/boundless-xyz/boundless/issues/1646
assumed:
  - po2 14
device: rtx-5080
run: [../../target/cuda/bin/risc0-keccak, "14", --check]
built_by: tools/build-cuda-workloads risc0-keccak
on: [gpu, cpu]
expect:
  verdict: fits
  stdout: the seal verifies
