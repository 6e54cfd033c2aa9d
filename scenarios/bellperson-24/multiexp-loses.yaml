# The report's second failure: one job's multiexp starts during the other's FFT.
version: 1
report: https://github.com/jackoelv/bellperson/issues/24
assumed:
  - the other job is in an FFT of 2^27 elements
  - the two jobs do not share bellperson's lock file
device: {like: rtx-3090, api_name: GeForce RTX 3090}  # the name before driver 465
services:
  - run: [bellperson-0-12, fft, "27", --own-lock]
    ready: {paused_at: {kernel: radix_fft}}
run: [bellperson-fork, multiexp, "26"]
on: [dry]
expect:
  verdict: recovered
  call: clEnqueueWriteBuffer
  code: -4
  stderr:
    - "GPU mem need: 21511413760 bytes"
    - GPU Multiexp failed! Falling back to CPU
