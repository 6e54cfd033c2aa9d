# yaml-language-server: $schema=../../schema/scenario.json
# The working set of one segment is larger than an 8 GB card.
version: 1
report: https://github.com/risc0/risc0/issues/1462
assumed:
  - after the five posted sizes, two buffers of four times the data and one of 1 GiB
  - the RTX 3070 has 46 SMs and the RTX 3080's reserve
device:
  like: rtx-3080
  name: rtx-3070
  api_name: NVIDIA GeForce RTX 3070
  total: 8 GiB
  sm_count: 46
run: [public-report, risc0-segment]
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuMemAlloc
  code: 2
