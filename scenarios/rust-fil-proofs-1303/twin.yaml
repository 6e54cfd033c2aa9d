# yaml-language-server: $schema=../../schema/scenario.json
# The same card with nothing else on it.
version: 1
report: https://github.com/filecoin-project/rust-fil-proofs/issues/1303
assumed:
  - buffer sizes worked out from bellperson 0.9.2 and the logged chunk size
device: rtx-2080-super
run: [public-report, filecoin-co-tenant]
on: [gpu, dry]
expect:
  verdict: fits
