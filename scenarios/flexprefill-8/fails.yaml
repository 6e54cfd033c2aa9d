# yaml-language-server: $schema=../../schema/scenario.json
# Triton compares with the limit and gives up, so no call is refused.
version: 1
report: https://github.com/ByteDance-Seed/FlexPrefill/issues/8
assumed:
  - an empty kernel stands in for the real one
device: rtx-4090
run: [public-report, triton-shared]
strict_shared_memory: true
on: [gpu, dry]
expect:
  verdict: failed
  stderr: the limit is 101376
