# From `cargo nextest run` under `tightfit runner --on cpu --device rtx-3060`.
version: 1
tolerance: 1%
headroom_floor: 512 MiB
waivers:
  - case: full-size
    allow: skipped
    reason: needs a GPU
cases:
  # These go on to the line "end of cases".
  beside-a-miner@device=rtx-3060:
    verdict: out-of-memory
    ran_on: dry
    model: 2
    managed: 0 MiB
    conditions:
      held on device 0: 8192 MiB
    devices:
    - name: rtx-3060
      memory: 11911 MiB
      reserved: 2204416 KiB # 2153 MiB
      live: 2048 MiB
      headroom: 1560 MiB
      at_peak:
        "buffers: clEnqueueWriteBuffer in toy_prover::square": 2048 MiB
        context: 39680 KiB # 38.8 MiB
        stacks: 66 MiB
      timeline: 105 2153 105 0
  beside-a-miner@device=rtx-4090:
    verdict: fits
    ran_on: dry
    model: 2
    managed: 0 MiB
    conditions:
      held on device 0: 8192 MiB
    devices:
    - name: rtx-4090
      memory: 24658816 KiB # 24081 MiB
      reserved: 4590336 KiB # 4483 MiB
      live: 4096 MiB
      headroom: 11673472 KiB # 11400 MiB
      at_peak:
        "buffers: clEnqueueNDRangeKernel(square) in toy_prover::square": 2048 MiB
        "buffers: clEnqueueWriteBuffer in toy_prover::square": 2048 MiB
        context: 88832 KiB # 86.8 MiB
        stacks: 300 MiB
      timeline: 387 2435 4483 2435 387 0
  small:
    verdict: fits
    ran_on: cpu
    model: 2
    managed: 0 MiB
    conditions: {}
    devices:
    - name: rtx-3060
      memory: 11911 MiB
      reserved: 109312 KiB # 107 MiB
      live: 1 MiB
      headroom: 11798 MiB
      at_peak:
        buffers: 1536 KiB # 1.5 MiB
        "buffers: clEnqueueWriteBuffer": 512 KiB
        context: 39680 KiB # 38.8 MiB
        stacks: 66 MiB
      timeline: 105 107 105 0
  "toy-prover tests::squares_are_right@device=rtx-3060":
    verdict: fits
    ran_on: cpu
    model: 2
    managed: 0 MiB
    conditions: {}
    devices:
    - name: rtx-3060
      memory: 11911 MiB
      reserved: 238336 KiB # 233 MiB
      live: 128 MiB
      headroom: 11672 MiB
      at_peak:
        "buffers: clEnqueueNDRangeKernel(square) in toy_prover::square": 64 MiB
        "buffers: clEnqueueWriteBuffer in toy_prover::square": 64 MiB
        context: 39680 KiB # 38.8 MiB
        stacks: 66 MiB
      timeline: 105 169 233 169 105 0
  # end of cases
