# One job fits, although its buckets are twice the largest buffer that the driver reports.
version: 1
report: https://github.com/jackoelv/bellperson/issues/24
device: {like: rtx-3090, api_name: GeForce RTX 3090}  # the name before driver 465
run: [bellperson-fork, multiexp, "26"]
on: [dry]
expect:
  verdict: fits
  stdout: multiexp of 2^26 on the device
  stderr: "GPU mem need: 21511413760 bytes"
