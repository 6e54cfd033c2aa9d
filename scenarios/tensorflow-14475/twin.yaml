# yaml-language-server: $schema=../../schema/scenario.json
# The same card with nothing else on it.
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
run: [public-report, tensorflow-context]
on: [gpu, dry]
expect:
  verdict: fits
