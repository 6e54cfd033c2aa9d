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
  bellperson@step=fft:
    verdict: fits
    ran_on: dry
    model: 2
    managed: 0 MiB
    conditions: {}
    devices:
    - name: rtx-3090
      memory: 24694016 KiB # 24115 MiB
      reserved: 4464384 KiB # 4360 MiB
      live: 4294972550 B # 4096 MiB
      headroom: 20223232 KiB # 19749 MiB
      at_peak:
        buffers: 2043 KiB # 2.0 MiB
        "buffers: clEnqueueNDRangeKernel(radix_fft) in bellperson::gpu::fft::FFTKernel::radix_fft_round": 2048 MiB
        "buffers: clEnqueueWriteBuffer": 5 KiB
        "buffers: clEnqueueWriteBuffer in bellperson::gpu::fft::FFTKernel::radix_fft": 2048 MiB
        context: 69376 KiB # 67.8 MiB
        stacks: 194 MiB
      timeline: 262 264 2312 4360 2312 264 262 0
  bellperson@step=multiexp:
    verdict: fits
    ran_on: dry
    model: 2
    managed: 0 MiB
    conditions: {}
    devices:
    - name: rtx-3090
      memory: 24694016 KiB # 24115 MiB
      reserved: 1640192 KiB # 1602 MiB
      live: 1354832118 B # 1292 MiB
      headroom: 23047424 KiB # 22507 MiB
      at_peak:
        buffers: 4122512 B # 3.9 MiB
        "buffers: clEnqueueNDRangeKernel(G1_bellman_multiexp)": 720 KiB
        "buffers: clEnqueueNDRangeKernel(G1_bellman_multiexp) in bellperson::gpu::multiexp::SingleMultiexpKernel::multiexp": 720 MiB
        "buffers: clEnqueueWriteBuffer in bellperson::gpu::multiexp::SingleMultiexpKernel::multiexp": 599119984 B # 571 MiB
        context: 69376 KiB # 67.8 MiB
        "stacks: clEnqueueNDRangeKernel(G1_bellman_multiexp) in bellperson::gpu::multiexp::SingleMultiexpKernel::multiexp": 238 MiB
      parts:
        "buffers: clEnqueueWriteBuffer in bellperson::gpu::multiexp::SingleMultiexpKernel::multiexp":
        - 458150576 B
        - 140969408 B
      timeline: 262 398 836 838 1558 1602 1164 444 442 306 0
  # end of cases
