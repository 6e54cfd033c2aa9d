# The report's last comments. The chunk is sized for 80% of the card, whatever is free.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^27 terms, which follows from a 32 GiB sector
  - a neighbour as large as the tree builder in the opening post
device: rtx-2080-ti
held: 3673 MiB
run: [../../target/cuda/bin/ec-gpu-gen-cuda, multiexp, "27"]
built_by: tools/build-cuda-workloads ec-gpu-gen-cuda
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuMemAlloc
  code: 2
  stderr: out of memory
