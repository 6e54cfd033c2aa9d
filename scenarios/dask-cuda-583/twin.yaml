# yaml-language-server: $schema=../../schema/scenario.json
# The slice's own handle answers.
version: 1
report: https://github.com/rapidsai/dask-cuda/issues/583
assumed:
  - a 2g.20gb slice of an H100, as in a later report
device:
  like: h100-mig-2g.20gb
  nvml_memory: no-permission
run: [public-report, dask-on-mig, --ask-slice]
on: [gpu, dry]
expect:
  verdict: fits
  stdout: "total memory: 20096 MiB"
