# yaml-language-server: $schema=../../schema/scenario.json
# The neighbour keeps its memory.
version: 1
report: https://github.com/vllm-project/vllm/issues/56830
assumed:
  - weights of 4 GiB and a share of 20%
  - the neighbour holds as much as free memory rose by in the report
device: h100-nvl
neighbours:
  - name: another server
    holds: 7.23 GiB
run: [public-report, vllm-server, 4, 20]
on: [gpu, dry]
expect:
  verdict: fits
