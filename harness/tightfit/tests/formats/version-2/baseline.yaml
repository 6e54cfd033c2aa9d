# The baseline of `tightfit gate`. `--update` rewrites `cases` and keeps the rest.
version: 1
# How much reserved or live bytes may grow: a share of the baseline's, or a size.
tolerance: 1%
# The least that must stay free: a share of the device's memory, or a size.
headroom_floor: 0 MiB
# Such as: [{case: "keccak@*", allow: [skipped], reason: needs a GPU}]
waivers: []
cases:
  # These go on to the line "end of cases".
  refused-launch:
    verdict: out-of-memory
    ran_on: replay
    model: 2
    managed: 0 MiB
    conditions:
      held on device 0: 1024 MiB
    devices:
    - name: rtx-3060
      memory: 11911 MiB
      reserved: 6587136 KiB # 6433 MiB
      live: 6606028816 B # 6300 MiB
      headroom: 4448 MiB
      at_peak:
        "buffers: cuMemAlloc in perform": 6000 MiB
        context: 39680 KiB # 38.8 MiB
        pools: 28 MiB
        "pools: cuMemAllocAsync in perform": 100 MiB
        stacks: 66 MiB
        "virtual: cuMemCreate in perform": 200 MiB
      timeline: 105 6105 6233 6433 6367
  shared-name:
    verdict: fits
    ran_on: dry
    model: 2
    managed: 0 MiB
    conditions: {}
    devices:
    - name: rtx-4060-ti-16gb
      memory: 16330880 KiB # 15948 MiB
      reserved: 225024 KiB # 220 MiB
      live: 100 MiB
      headroom: 16099456 KiB # 15722 MiB
      at_peak:
        "buffers: cuMemAlloc in perform": 100 MiB
        context: 40704 KiB # 39.8 MiB
        stacks: 80 MiB
      timeline: 120 220
  # end of cases
