# yaml-language-server: $schema=../../schema/scenario.json
# As much is in use, and the rest is in one piece.
version: 1
report: https://github.com/pytorch/pytorch/issues/110194
assumed:
  - the card is an A100 80GB
  - the pool is filled with blocks of 1 MiB, of which half are freed
device:
  like: a100-80gb
  memory: 79.35 GiB
run: [public-report, pytorch-fragments, --free-together]
on: dry
expect:
  verdict: fits
  stdout: MiB are in use
