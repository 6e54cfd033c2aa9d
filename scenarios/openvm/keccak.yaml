# No report: the largest proof that OpenVM's prover makes on an RTX 3060.
version: 1
assumed:
  - the device
  - 2^13 keccak permutations of made-up states
device: rtx-3060
run: [../../target/cuda/bin/openvm-keccak, "13"]
built_by: tools/build-cuda-workloads openvm
on: [dry, {trace: keccak.trace}]
expect:
  verdict: fits
  stdout: proved 2^13 permutations
