# The report at about 1/1024 of its size, through the fall back to a right answer.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - a card with 12 MiB left beside its context
  - 2^17 elements
device: {like: gtx-1080-ti, memory: 216 MiB, context: 112192 KiB}
held: 4 MiB
run: [bellperson-0-9, fft, "17", --check]
on: [cpu]
expect:
  verdict: recovered
  call: clEnqueueNDRangeKernel
  code: -4
  kernel: radix_fft
  stderr: GPU FFT failed! Falling back to CPU
  stdout: "after falling back: equal to the CPU's"
