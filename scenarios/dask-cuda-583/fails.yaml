# yaml-language-server: $schema=../../schema/scenario.json
# In a container, NVML refuses the memory query on a slice's parent.
version: 1
report: https://github.com/rapidsai/dask-cuda/issues/583
assumed:
  - a 2g.20gb slice of an H100, as in a later report
device:
  like: h100-mig-2g.20gb
  nvml_memory: no-permission
run: [public-report, dask-on-mig]
on: [gpu, dry]
expect:
  verdict: unsupported
  call: nvmlDeviceGetMemoryInfo_v2
  code: 4
