# The twin: the card to itself.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^27 terms, which follows from a 32 GiB sector
device: rtx-2080-ti
run: [../../target/cuda/bin/ec-gpu-gen-cuda, multiexp, "27"]
built_by: tools/build-cuda-workloads ec-gpu-gen-cuda
on: [gpu, dry]
expect:
  verdict: fits
  stdout: multiexp of 2^27 on the device
