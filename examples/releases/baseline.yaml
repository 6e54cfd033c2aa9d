# The baseline of `tightfit gate`. `--update` rewrites `cases` and keeps the rest.
version: 1
# How much reserved or live bytes may grow: a share of the baseline's, or a size.
tolerance: 1%
# The least that must stay free: a share of the device's memory, or a size.
headroom_floor: 0 MiB
# Such as: [{case: "keccak@*", allow: [skipped], reason: needs a GPU}]
waivers: []
cases:
  bellperson@step=fft:
    verdict: fits
    ran_on: dry
    devices:
    - name: rtx-3090
      memory: 24694016 KiB # 24115 MiB
      reserved: 4507200 KiB # 4402 MiB
      live: 4194309 KiB # 4096 MiB
      headroom: 20180416 KiB # 19707 MiB
      at_peak:
        buffers: 2043 KiB # 2.0 MiB
        "buffers: clEnqueueNDRangeKernel(radix_fft) in bellperson::gpu::fft::FFTKernel::radix_fft_round": 2048 MiB
        "buffers: clEnqueueWriteBuffer": 5 KiB
        "buffers: clEnqueueWriteBuffer in bellperson::gpu::fft::FFTKernel::radix_fft": 2048 MiB
        context: 112192 KiB # 110 MiB
        stacks: 194 MiB
  bellperson@step=multiexp:
    verdict: fits
    ran_on: dry
    devices:
    - name: rtx-3090
      memory: 24694016 KiB # 24115 MiB
      reserved: 1637952 KiB # 1600 MiB
      live: 1354831984 B # 1292 MiB
      headroom: 23049664 KiB # 22509 MiB
      at_peak:
        buffers: 4122512 B # 3.9 MiB
        "buffers: clEnqueueNDRangeKernel(G1_bellman_multiexp)": 720 KiB
        "buffers: clEnqueueNDRangeKernel(G1_bellman_multiexp) in bellperson::gpu::multiexp::SingleMultiexpKernel::multiexp": 720 MiB
        "buffers: clEnqueueWriteBuffer in bellperson::gpu::multiexp::SingleMultiexpKernel::multiexp": 599119984 B # 571 MiB
        context: 112192 KiB # 110 MiB
        stacks: 194 MiB
