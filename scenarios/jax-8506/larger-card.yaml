# yaml-language-server: $schema=../../schema/scenario.json
# A tenth of a larger card is enough.
version: 1
report: https://github.com/jax-ml/jax/issues/8506
assumed:
  - cuDNN needs 1.2 GiB
device: rtx-3090
held: 287 MiB
run: [public-report, jax-fraction]
on: [gpu, dry]
expect:
  verdict: fits
