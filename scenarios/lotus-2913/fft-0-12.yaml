# From 0.12 on, each new buffer gets a one-byte write, so the same shortage fails at another call.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^27 elements, which follows from a 32 GiB sector
device: gtx-1080-ti
held: 3673 MiB
run: [bellperson-0-12, fft, "27"]
on: [dry]
expect:
  verdict: recovered
  call: clEnqueueWriteBuffer
  code: -4
  stderr: GPU FFT failed! Falling back to CPU
