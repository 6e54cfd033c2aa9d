# yaml-language-server: $schema=../../schema/scenario.json
# The limit holds for the program's own memory too.
version: 1
report: https://github.com/microsoft/WSL/issues/14078
assumed:
  - the 24 GB card is an RTX 4090
  - the limit is 1 GiB; reports range from 500 MB to that
device:
  like: rtx-4090
  pinned_limit: 1 GiB
run: [public-report, wsl-pinned, 8, --register]
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuMemHostRegister
  code: 2
  stderr: 1024 MiB are pinned, which took 0 MiB on the device
