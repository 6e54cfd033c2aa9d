# yaml-language-server: $schema=../../schema/scenario.json
# Code that does not compare is refused by the driver.
version: 1
report: https://github.com/ByteDance-Seed/FlexPrefill/issues/8
assumed:
  - an empty kernel stands in for the real one
device: rtx-4090
run: [public-report, triton-shared, --unchecked]
strict_shared_memory: true
on: [gpu, dry]
expect:
  verdict: unsupported
  call: cuFuncSetAttribute
  code: 1
