# yaml-language-server: $schema=../../schema/scenario.json
# A batch of 16 passes, and one of 128 does not.
version: 1
report: https://github.com/ingonyama-zk/icicle/issues/527
assumed:
  - a 6 GiB card, since the report names none
  - six scratch buffers, each of 8 MiB for every MSM
device:
  like: rtx-3060
  name: 6-gib-card
  memory: 6 GiB
run: [public-report, icicle-msm, 16, 128]
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuMemAllocAsync
  code: 2
  stdout: a batch of 16 passed
  stderr: scratch buffer 6 of a batch of 128
