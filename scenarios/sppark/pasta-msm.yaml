# No report: one multi-scalar multiplication at a size that fits, and at one that does not.
version: 1
assumed:
  - the device
  - points and scalars of zero
device: {like: t4, total: 4 GiB}
each:
  size: [24, 26]
run: [../../target/cuda/bin/pasta-msm, "{{size}}"]
built_by: tools/build-cuda-workloads sppark-provers
on: [dry, {trace: "pasta-msm-{{size}}.trace"}]
expect:
  verdict: fits
  stdout: multiplied
except:
  - when: {size: 26}
    expect: {verdict: out-of-memory, call: cuMemAllocAsync, code: 2, stderr: out of memory}
