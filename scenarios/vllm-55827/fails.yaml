# yaml-language-server: $schema=../../schema/scenario.json
# No call is refused. Each of two processes takes the other's weights for its own.
version: 1
report: https://github.com/vllm-project/vllm/issues/55827
assumed:
  - weights of 4 and 2 GiB, shares of 30% and 20%, and 1 GiB of workspace
device: rtx-5090
run: [public-report, vllm-servers]
on: [gpu, dry]
expect:
  verdict: failed
  stderr: [with 4 GiB of weights, with 2 GiB of weights has -]
