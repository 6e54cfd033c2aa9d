# No report: the same proof no longer fits with upstream's cache_rs_code_matrix.
version: 1
assumed:
  - the device
  - 2^13 keccak permutations of made-up states
device: rtx-3060
run: [../../target/cuda/bin/openvm-keccak, "13", --cache-rs-code-matrix]
built_by: tools/build-cuda-workloads openvm
on: [dry, {trace: keccak-cached.trace}]
expect:
  verdict: out-of-memory
  call: cuMemCreate
  code: 2
