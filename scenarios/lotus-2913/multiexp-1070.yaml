# The logged chunk size of a card that bellperson has to be told about.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^24 terms; any number above one chunk has the same peak
device: gtx-1070
env: {BELLMAN_CUSTOM_GPU: "GeForce GTX 1070:1920"}
run: [bellperson-0-9, multiexp, "24"]
on: [dry]
expect:
  verdict: fits
  stdout: multiexp of 2^24 on the device
  stderr: "Chunk-size: 3303970"
