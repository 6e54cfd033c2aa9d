# yaml-language-server: $schema=../../schema/scenario.json
# The fix reads the attribute and makes a plain allocation.
version: 1
report: https://github.com/AcademySoftwareFoundation/openvdb/issues/2255
assumed:
  - a request of 1 MiB
device: l4-3q
run: [public-report, nanovdb-pools, --fall-back]
on: [gpu, dry]
expect:
  verdict: fits
  stdout: "memory pools supported: 0"
