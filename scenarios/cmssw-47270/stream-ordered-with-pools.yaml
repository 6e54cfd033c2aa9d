# The failing command passes on a slice of the same size that is not a vGPU.
# The program is tightfit's own CLUE, which needs no nvcc. The alpaka scenarios have the real one.
version: 1
report: https://github.com/cms-sw/cmssw/issues/47270
assumed:
  - buffer sizes worked out from the experiment's structs
  - made-up hits
  - the device
device: h100-nvl-mig-1g.12gb
run: [clue-cuda, --allocator, stream-ordered]
on: [gpu, dry]
expect:
  verdict: fits
