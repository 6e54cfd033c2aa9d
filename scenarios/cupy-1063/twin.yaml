# yaml-language-server: $schema=../../schema/scenario.json
# The pool is emptied first.
version: 1
report: https://github.com/cupy/cupy/issues/1063
assumed:
  - the cuFFT plan takes 4 GiB
device: gtx-1080-ti
run: [public-report, cupy-pool, --free-all-blocks]
on: [gpu, dry]
expect:
  verdict: fits
