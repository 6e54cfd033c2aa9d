# yaml-language-server: $schema=../../schema/scenario.json
# The report's remedy: a fraction of 0.7.
version: 1
report: https://github.com/jax-ml/jax/issues/8506
assumed:
  - cuDNN needs 1.2 GiB
device:
  like: rtx-3080
  total: 10016 MiB
  memory: 10016 MiB
held: 287 MiB
run: [public-report, jax-fraction, --fraction, 0.7]
on: [gpu, dry]
expect:
  verdict: fits
