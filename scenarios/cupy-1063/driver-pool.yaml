# yaml-language-server: $schema=../../schema/scenario.json
# The driver's pool keeps freed memory too, so little is reported free.
version: 1
report: https://github.com/QuantumSavory/QuantumClifford.jl/issues/164
assumed:
  - arrays of 2.5 GiB, and a program that reads free memory before it takes another
  - the card is an RTX 3060 but for its size
device:
  like: rtx-3060
  name: 6-gb-card
  memory: 5.799 GiB
run: [public-report, driver-pool]
on: [gpu, dry]
expect:
  verdict: failed
  stderr: the next array needs
