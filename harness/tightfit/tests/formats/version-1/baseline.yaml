# The baseline of `tightfit gate`. `--update` rewrites `cases` and keeps the rest.
version: 1
# How much reserved or live bytes may grow: a share of the baseline's, or a size.
tolerance: 1%
# The least that must stay free: a share of the device's memory, or a size.
headroom_floor: 0 MiB
# Such as: [{case: "keccak@*", allow: [skipped], reason: needs a GPU}]
waivers: []
cases:
  every-key@size=10:
    verdict: fits
    ran_on: dry
    devices:
    - name: stored-card
      memory: 2048 MiB
      reserved: 844 MiB
      live: 310 MiB
      headroom: 1072896 KiB # 1048 MiB
      at_peak:
        "buffers: clEnqueueWriteBuffer": 10 MiB
        "buffers: clEnqueueWriteBuffer in write_word": 300 MiB
        context: 300 MiB
        stacks: 96 MiB
        "stacks: clEnqueueNDRangeKernel(add) in launch": 138 MiB
    - name: stored-card
      memory: 3800 MiB
      reserved: 0 MiB
      live: 0 MiB
      headroom: 3782400 KiB # 3694 MiB
  every-key@size=2000:
    verdict: out-of-memory
    ran_on: dry
    devices:
    - name: stored-card
      memory: 2048 MiB
      reserved: 744 MiB
      live: 300 MiB
      headroom: 1175296 KiB # 1148 MiB
      at_peak:
        "buffers: clEnqueueWriteBuffer in write_word": 300 MiB
        context: 300 MiB
        stacks: 144 MiB
    - name: stored-card
      memory: 3800 MiB
      reserved: 0 MiB
      live: 0 MiB
      headroom: 3782400 KiB # 3694 MiB
  fault:
    verdict: recovered
    ran_on: dry
    devices:
    - name: stored-card
      memory: 3800 MiB
      reserved: 150 MiB
      live: 1 MiB
      headroom: 3731200 KiB # 3644 MiB
      at_peak:
        buffers: 1 MiB
        "buffers: clEnqueueWriteBuffer": 1 MiB
        context: 100 MiB
        stacks: 48 MiB
