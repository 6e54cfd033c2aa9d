# No report: the smallest multiplication that the library gives to a GPU equals that of its CPU code.
version: 1
assumed:
  - the device
  - made-up points and scalars
device: {like: t4, total: 4 GiB}
run: [../../target/cuda/bin/pasta-msm, "16", --check]
built_by: tools/build-cuda-workloads sppark-provers
on: [gpu, cpu]
expect:
  verdict: fits
  stdout: equal to the CPU's
