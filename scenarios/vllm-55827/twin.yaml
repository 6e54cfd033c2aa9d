# yaml-language-server: $schema=../../schema/scenario.json
# The second starts once the first is up.
version: 1
report: https://github.com/vllm-project/vllm/issues/55827
assumed:
  - weights of 4 and 2 GiB, shares of 30% and 20%, and 1 GiB of workspace
device: rtx-5090
run: [public-report, vllm-servers, --in-turn]
on: [gpu, dry]
expect:
  verdict: fits
  stderr: [with 4 GiB of weights, with 2 GiB of weights]
