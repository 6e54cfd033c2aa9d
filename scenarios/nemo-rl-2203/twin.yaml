# yaml-language-server: $schema=../../schema/scenario.json
# CUDA has them.
version: 1
report: https://github.com/NVIDIA-NeMo/RL/pull/2203
assumed:
  - 48 SMs, and none of the memory held by the CPU's side
device:
  name: gb10
  api_name: NVIDIA GB10
  memory: 119.67 GiB
  sm_count: 48
  compute_capability: "12.1"
  nvml_memory: not-supported
run: [public-report, nemo-unified, --fall-back]
on: [gpu, dry]
expect:
  verdict: recovered
  stdout: "free memory: 119 GiB"
