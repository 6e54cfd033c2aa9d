# Our host program for the fork's sizes gets the right answer from upstream's kernel.
version: 1
report: https://github.com/jackoelv/bellperson/issues/24
assumed:
  - a card with 64 cores and about 110 MiB left beside two contexts
  - 2^10 terms
device: {like: rtx-3090, memory: 720 MiB, context: 112192 KiB}
env: {BELLMAN_CUSTOM_GPU: "NVIDIA GeForce RTX 3090:64"}
run: [bellperson-fork, multiexp, "10", --check]
on: [cpu]
expect:
  verdict: fits
  stdout: "on the device: equal to the CPU's"
