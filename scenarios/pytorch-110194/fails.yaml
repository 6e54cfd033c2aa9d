# yaml-language-server: $schema=../../schema/scenario.json
# Half the card is unused, in holes of 1 MiB.
version: 1
report: https://github.com/pytorch/pytorch/issues/110194
assumed:
  - the card is an A100 80GB
  - the pool is filled with blocks of 1 MiB, of which half are freed
device:
  like: a100-80gb
  memory: 79.35 GiB
run: [public-report, pytorch-fragments]
on: dry
expect:
  verdict: out-of-memory
  call: cuMemAllocAsync
  code: 2
  stdout: MiB are in use
