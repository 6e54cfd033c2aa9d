# No report: the seal of a small segment passes RISC Zero's own verifier.
version: 1
assumed:
  - the device
  - a guest that only counts
device: rtx-5080
run: [../../target/cuda/bin/risc0-segment, "14", --check]
built_by: ci/build-cuda-workloads risc0-segment
on: [gpu, cpu]
expect:
  verdict: fits
  stdout: the seal verifies
