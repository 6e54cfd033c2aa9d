# A reconstruction, which needs no GPU: the prover's memory calls, and none of its code. The twin is
# po2 16.
version: 1
report: https://github.com/boundless-xyz/boundless/issues/1646
assumed:
  - po2 17, the default of RISC0_KECCAK_PO2
  - the calls that the real kernels made on an H200 at po2 17, scaled by the rows
  - no device code but the stack of eval_check on sm_120
device: rtx-5080
each:
  po2: [16, 17, 18]
run: [keccak-reconstruction, "{{po2}}"]
on: [dry]
expect:
  verdict: out-of-memory
  call: cuLaunchKernel
  code: 2
  kernel: eval_check
  stderr: Failure during hash_rows
except:
  - when: {po2: 16}
    expect:
      verdict: fits
      stdout: made every call
