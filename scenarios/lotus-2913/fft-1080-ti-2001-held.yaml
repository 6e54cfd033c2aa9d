# The twin: tree building as in the report's other listing.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^27 elements, which follows from a 32 GiB sector
device: gtx-1080-ti
held: 2001 MiB
run: [bellperson-0-9, fft, "27"]
on: [dry]
expect:
  verdict: fits
  stdout: FFT of 2^27 on the device
