# The twin: the program asks the device for pools, and falls back to a caching allocator.
# The program is tightfit's own CLUE, which needs no nvcc. The alpaka scenarios have the real one.
version: 1
report: https://github.com/cms-sw/cmssw/issues/47270
assumed:
  - buffer sizes worked out from the experiment's structs
  - made-up hits
device: h100l-1-12c
run: [clue-cuda, --allocator, auto]
on: [gpu, dry]
expect:
  verdict: fits
  stderr: "allocator: caching"
