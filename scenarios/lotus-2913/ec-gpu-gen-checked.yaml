# Today's kernels give the CPU's answers while the device poses as a smaller one.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^10 elements or terms
device: gtx-1070
each:
  operation: [fft, multiexp]
run: [ec-gpu-gen, "{{operation}}", "10", --check]
on: [gpu, cpu]
pin: call  # a GPU's compiler decides the private memory
expect:
  verdict: fits
  stdout: "on the device: equal to the CPU's"
