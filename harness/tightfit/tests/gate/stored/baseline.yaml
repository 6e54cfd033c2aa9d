# The baseline of `tightfit gate`. `--update` rewrites `cases` and keeps the rest.
version: 1
# How much reserved or live bytes may grow: a share of the baseline's, or a size.
tolerance: 1%
# The least that must stay free: a share of the device's memory, or a size.
headroom_floor: 0 MiB
# Such as: [{case: "keccak@*", allow: [skipped], reason: needs a GPU}]
waivers: []
cases:
  prove@device=t4:
    verdict: fits
    ran_on: dry
    devices:
    - name: t4
      memory: 15472384 KiB # 15110 MiB
      reserved: 280128 KiB # 274 MiB
      live: 100 MiB
      headroom: 15185856 KiB # 14830 MiB
      at_peak:
        "buffers: clEnqueueWriteBuffer in write_word": 100 MiB
        context: 112192 KiB # 110 MiB
        stacks: 64 MiB
