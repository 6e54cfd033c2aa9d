# yaml-language-server: $schema=../../schema/scenario.json
# Windows itself allows 4 GB.
version: 1
report: https://github.com/microsoft/WSL/issues/14078
assumed:
  - the 24 GB card is an RTX 4090
device:
  like: rtx-4090
  pinned_limit: 4 GB
run: [public-report, wsl-pinned, 8]
on: [gpu, dry]
expect:
  verdict: fits
