# yaml-language-server: $schema=../../schema/scenario.json
# Other processes leave less than a context needs.
version: 1
report: https://github.com/tensorflow/tensorflow/issues/14475
assumed:
  - the GTX 1060 has 10 SMs, and its context costs what it does on other cards
device:
  like: gtx-1070
  name: gtx-1060
  api_name: GeForce GTX 1060 6GB
  total: 6071 MiB
  memory: 6071 MiB
  sm_count: 10
held: 6012 MiB
run: [public-report, tensorflow-context]
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuDevicePrimaryCtxRetain
  code: 2
  stdout: "total memory: 6071 MiB"
