# No report: a small proof by Filecoin's Groth16 prover passes the pairing check.
version: 1
assumed:
  - the device
  - a chain of 2^10 squarings, with a setup whose secrets are known
device: {like: t4, total: 4 GiB}
run: [../../target/cuda/bin/supraseal-c2, "10", --check]
built_by: tools/build-cuda-workloads sppark-provers
on: [gpu, cpu]
expect:
  verdict: fits
  stdout: the proof verifies
# Its threads race for the device.
pin: verdict
