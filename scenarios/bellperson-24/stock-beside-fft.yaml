# The twin: upstream sizes its chunk and window from the card.
version: 1
report: https://github.com/jackoelv/bellperson/issues/24
assumed:
  - the other job is in an FFT of 2^27 elements
  - the two jobs do not share bellperson's lock file
device: {like: rtx-3090, api_name: GeForce RTX 3090}  # the name before driver 465
services:
  - run: [bellperson-0-12, fft, "27", --own-lock]
    ready: {paused_at: {kernel: radix_fft}}
run: [bellperson-0-12, multiexp, "26"]
on: [dry]
expect:
  verdict: fits
  stdout: multiexp of 2^26 on the device
