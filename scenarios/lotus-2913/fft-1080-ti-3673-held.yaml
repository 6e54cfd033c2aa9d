# The report: tree building holds part of the card, and the launch is the first use of the second
# buffer.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^27 elements, which follows from a 32 GiB sector
device: gtx-1080-ti
held: 3673 MiB
run: [bellperson-0-9, fft, "27"]
on: [dry]
expect:
  verdict: recovered
  call: clEnqueueNDRangeKernel
  code: -4
  kernel: radix_fft
  stderr: GPU FFT failed! Falling back to CPU
