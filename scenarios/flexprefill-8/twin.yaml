# yaml-language-server: $schema=../../schema/scenario.json
# The card that the kernel was written for.
version: 1
report: https://github.com/ByteDance-Seed/FlexPrefill/issues/8
assumed:
  - an empty kernel stands in for the real one
device: a100-80gb
run: [public-report, triton-shared]
on: dry
expect:
  verdict: fits
