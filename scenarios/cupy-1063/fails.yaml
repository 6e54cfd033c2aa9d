# yaml-language-server: $schema=../../schema/scenario.json
# A deleted array stays in CuPy's pool, and cuFFT allocates outside it.
version: 1
report: https://github.com/cupy/cupy/issues/1063
assumed:
  - the cuFFT plan takes 4 GiB
device: gtx-1080-ti
run: [public-report, cupy-pool]
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuMemAlloc
  code: 2
  stderr: CUFFT_ALLOC_FAILED
