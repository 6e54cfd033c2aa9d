# No report: a small proof passes OpenVM's own verifier.
version: 1
assumed:
  - the device
  - 8 keccak permutations of made-up states
device: rtx-5080
run: [../../target/cuda/bin/openvm-keccak, "3", --check]
built_by: tools/build-cuda-workloads openvm
on: [gpu, cpu]
expect:
  verdict: fits
  stdout: the proof verifies
