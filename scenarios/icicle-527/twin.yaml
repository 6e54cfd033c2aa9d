# yaml-language-server: $schema=../../schema/scenario.json
# Only the batch of 16.
version: 1
report: https://github.com/ingonyama-zk/icicle/issues/527
assumed:
  - a 6 GiB card, since the report names none
  - six scratch buffers, each of 8 MiB for every MSM
device:
  like: rtx-3060
  name: 6-gib-card
  memory: 6 GiB
run: [public-report, icicle-msm, 16]
on: [gpu, dry]
expect:
  verdict: fits
