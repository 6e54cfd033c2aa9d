# yaml-language-server: $schema=../../schema/scenario.json
# Text alone needs one reservation.
version: 1
report: https://github.com/ggml-org/llama.cpp/issues/29142
assumed:
  - the cause is a limit on address space, of 48 GiB
  - 16 SMs
  - the CPU's side holds 32 GiB; the report has 20 to 34 GB free
device:
  name: jetson-agx-orin
  api_name: Orin
  memory: 62.8 GiB
  sm_count: 16
  compute_capability: "8.7"
  address_space: 48 GiB
held: 32 GiB
run: [public-report, llama-reserve]
on: [gpu, dry]
expect:
  verdict: fits
