# The report's first failure: one job's FFT starts during the other's multiexp.
version: 1
report: https://github.com/jackoelv/bellperson/issues/24
assumed:
  - the FFT has 2^27 elements
  - the two jobs do not share bellperson's lock file
device: {like: rtx-3090, api_name: GeForce RTX 3090}  # the name before driver 465
services:
  - run: [bellperson-fork, multiexp, "26"]
    ready: {paused_at: {kernel: G1_bellman_multiexp}}
run: [bellperson-0-12, fft, "27"]
on: [dry]
expect:
  verdict: recovered
  call: clEnqueueWriteBuffer
  code: -4
  stderr: GPU FFT failed! Falling back to CPU
