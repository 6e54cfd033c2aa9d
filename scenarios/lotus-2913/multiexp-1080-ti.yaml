# The logged chunk size, which bellperson derives from the card's name. Its buffers for G2 are
# created and never used, so they take nothing.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^24 terms; any number above one chunk has the same peak
device: gtx-1080-ti
held: 3673 MiB
run: [bellperson-0-9, multiexp, "24"]
on: [dry]
expect:
  verdict: fits
  stdout: multiexp of 2^24 on the device
  stderr: "Chunk-size: 6167411"
