# yaml-language-server: $schema=../../schema/scenario.json
# The process list is refused while an out-of-memory message is written.
version: 1
report: https://github.com/pytorch/pytorch/issues/112377
assumed:
  - a tensor of 21 GiB
  - the process list returns 4
device:
  like: h100-mig-2g.20gb
  nvml_processes: no-permission
run: [public-report, pytorch-on-mig]
on: [gpu, dry]
expect:
  verdict: unsupported
  call: cuMemAlloc
  code: 2
  stderr: internal assertion failed
