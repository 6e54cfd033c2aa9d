# No report: the largest segment that RISC Zero's prover takes on an RTX 5080, and the next.
version: 1
assumed:
  - the device
  - a guest that only counts, and so touches few pages
device: rtx-5080
each:
  po2: [20, 21]
run: [../../target/cuda/bin/risc0-segment, "{{po2}}"]
built_by: tools/build-cuda-workloads risc0-segment
on: [dry, {trace: "segment-{{po2}}.trace"}]
expect:
  verdict: fits
  stdout: a seal of
except:
  - when: {po2: 21}
    expect: {verdict: out-of-memory, code: 2}
