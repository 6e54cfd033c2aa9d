# yaml-language-server: $schema=../../schema/scenario.json
# A 2 KiB job, with buffers sized for the whole of a busy card.
version: 1
report: https://github.com/filecoin-project/rust-fil-proofs/issues/1303
assumed:
  - buffer sizes worked out from bellperson 0.9.2 and the logged chunk size
  - the error is -4, as in other reports of this library
device: rtx-2080-super
held: 6889 MiB  # Leaves the 900 MB of the report.
run: [public-report, filecoin-co-tenant]
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: clEnqueueNDRangeKernel
  code: -4
