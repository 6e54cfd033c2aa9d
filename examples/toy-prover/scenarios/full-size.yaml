version: 1
device: rtx-3060
run: [toy-prover, "27"]
on: gpu
# Snapshots come from a run, and this one needs a GPU.
pin: nothing
expect:
  stdout: "[4, 9, 16]"
