# From `cargo nextest run` under `tightfit runner --on cpu --device rtx-3060`.
version: 1
tolerance: 1%
headroom_floor: 512 MiB
waivers:
  - case: full-size
    allow: skipped
    reason: needs a GPU
cases:
  beside-a-miner@device=rtx-3060:
    verdict: out-of-memory
    ran_on: dry
    devices:
    - name: rtx-3060
      memory: 12333504 KiB # 12044 MiB
      reserved: 2276928 KiB # 2224 MiB
      live: 2048 MiB
      headroom: 1661568 KiB # 1623 MiB
      at_peak:
        "buffers: clEnqueueWriteBuffer in toy_prover::square": 2048 MiB
        context: 112192 KiB # 110 MiB
        stacks: 66 MiB
  beside-a-miner@device=rtx-4090:
    verdict: fits
    ran_on: dry
    devices:
    - name: rtx-4090
      memory: 24658816 KiB # 24081 MiB
      reserved: 4613696 KiB # 4506 MiB
      live: 4096 MiB
      headroom: 11650112 KiB # 11377 MiB
      at_peak:
        "buffers: clEnqueueNDRangeKernel(square) in toy_prover::square": 2048 MiB
        "buffers: clEnqueueWriteBuffer in toy_prover::square": 2048 MiB
        context: 112192 KiB # 110 MiB
        stacks: 300 MiB
  small:
    verdict: fits
    ran_on: cpu
    devices:
    - name: rtx-3060
      memory: 12333504 KiB # 12044 MiB
      reserved: 181824 KiB # 178 MiB
      live: 1 MiB
      headroom: 12145280 KiB # 11861 MiB
      at_peak:
        buffers: 1536 KiB # 1.5 MiB
        "buffers: clEnqueueWriteBuffer": 512 KiB
        context: 112192 KiB # 110 MiB
        stacks: 66 MiB
  "toy-prover tests::squares_are_right@device=rtx-3060":
    verdict: fits
    ran_on: cpu
    devices:
    - name: rtx-3060
      memory: 12333504 KiB # 12044 MiB
      reserved: 310848 KiB # 304 MiB
      live: 128 MiB
      headroom: 12016256 KiB # 11735 MiB
      at_peak:
        "buffers: clEnqueueNDRangeKernel(square) in toy_prover::square": 64 MiB
        "buffers: clEnqueueWriteBuffer in toy_prover::square": 64 MiB
        context: 112192 KiB # 110 MiB
        stacks: 66 MiB
