# yaml-language-server: $schema=../../schema/scenario.json
# The same segment on a 12 GB card.
version: 1
report: https://github.com/risc0/risc0/issues/1462
assumed:
  - after the five posted sizes, two buffers of four times the data and one of 1 GiB
device: rtx-3060
run: [public-report, risc0-segment]
on: [gpu, dry]
expect:
  verdict: fits
