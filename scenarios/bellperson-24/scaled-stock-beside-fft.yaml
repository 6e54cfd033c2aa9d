# The twin at a small size, with the real kernel.
version: 1
report: https://github.com/jackoelv/bellperson/issues/24
assumed:
  - a card with 64 cores and about 110 MiB left beside two contexts
  - 2^10 terms, beside an FFT of 2^20 elements
device: {like: rtx-3090, memory: 720 MiB, context: 112192 KiB}
env: {BELLMAN_CUSTOM_GPU: "NVIDIA GeForce RTX 3090:64"}
services:
  - run: [bellperson-0-12, fft, "20", --own-lock]
    ready: {paused_at: {kernel: radix_fft}}
run: [bellperson-0-12, multiexp, "10", --check]
on: [cpu]
expect:
  verdict: fits
  stdout: "on the device: equal to the CPU's"
