# yaml-language-server: $schema=../../schema/scenario.json
# Pinning 2 GiB of host memory fails under WSL2, on an empty card.
version: 1
report: https://github.com/microsoft/WSL/issues/14078
assumed:
  - the 24 GB card is an RTX 4090
  - the limit is 1 GiB; reports range from 500 MB to that
device:
  like: rtx-4090
  pinned_limit: 1 GiB
run: [public-report, wsl-pinned, 8]
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuMemHostAlloc
  code: 2
  stderr: 1024 MiB are pinned, which took 0 MiB on the device
