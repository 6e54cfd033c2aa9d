# The Groth16 wrap, which ends `submit-mining` and `claim`, fits the report's card by itself.
version: 1
report: https://github.com/boundless-xyz/boundless/issues/1646
assumed:
  - a key of zeros, with the published counts of the real one
device: rtx-5080
run: [../../target/cuda/bin/risc0-groth16]
built_by: tools/build-cuda-workloads risc0-groth16
on: [dry, {trace: groth16.trace}]
expect:
  verdict: fits
  stdout: a Groth16 proof
