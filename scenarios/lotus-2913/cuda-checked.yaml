# Today's kernels give the CPU's answers on CUDA too.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^10 elements or terms
device: rtx-2080-super
each:
  operation: [fft, multiexp]
run: [../../target/cuda/bin/ec-gpu-gen-cuda, "{{operation}}", "10", --check]
built_by: tools/build-cuda-workloads ec-gpu-gen-cuda
on: [gpu, cpu]
expect:
  verdict: fits
  stdout: "on the device: equal to the CPU's"
