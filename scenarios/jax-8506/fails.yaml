# yaml-language-server: $schema=../../schema/scenario.json
# The tenth that JAX leaves is too little for cuDNN.
version: 1
report: https://github.com/jax-ml/jax/issues/8506
assumed:
  - cuDNN needs 1.2 GiB
device:
  like: rtx-3080
  total: 10016 MiB
  memory: 10016 MiB
held: 287 MiB
run: [public-report, jax-fraction]
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuMemAlloc
  code: 2
  stderr: no convolution algorithm
