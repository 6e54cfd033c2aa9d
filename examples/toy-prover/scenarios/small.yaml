version: 1
device: rtx-3060
run: [toy-prover, "16"]
on: [gpu, cpu]
expect:
  stdout: "[4, 9, 16]"
