# No report: both of RISC Zero's provers, for `tightfit largest --vary po2=14..22`.
version: 1
assumed:
  - the device
  - made-up inputs
device: rtx-5080
each:
  prover: [keccak, segment]
  po2: [15]
run: ["../../target/cuda/bin/risc0-{{prover}}", "{{po2}}"]
built_by: tools/build-cuda-workloads risc0-keccak risc0-segment
on: dry
pin: nothing
