# The report, on RISC Zero's own prover. The launch of eval_check is refused its stacks, and
# hash_rows reads the error. The twin is po2 16.
version: 1
report: https://github.com/boundless-xyz/boundless/issues/1646
assumed:
  - po2 17, the default of RISC0_KECCAK_PO2
  - made-up inputs that fill the trace
device: rtx-5080
each:
  po2: [16, 17, 18]
run: [../../target/cuda/bin/risc0-keccak, "{{po2}}"]
built_by: tools/build-cuda-workloads risc0-keccak
on: [dry, {trace: "keccak-{{po2}}.trace"}]
expect:
  verdict: out-of-memory
  call: cuLaunchKernelEx
  code: 2
  kernel: eval_check
  stderr: api.cu:47
except:
  - when: {po2: 16}
    expect:
      verdict: fits
      stdout: a seal of
