# yaml-language-server: $schema=../../schema/scenario.json
# Where NVML lists processes, the message names the real cause.
version: 1
report: https://github.com/pytorch/pytorch/issues/112377
assumed:
  - a tensor of 21 GiB
device: h100-mig-2g.20gb
run: [public-report, pytorch-on-mig]
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuMemAlloc
  code: 2
  stderr: out of memory; processes on the GPU
