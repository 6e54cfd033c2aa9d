# Today's code sizes a chunk for 80% of the card, so two jobs at once still collide. The twins are
# half the size.
version: 1
report: https://github.com/jackoelv/bellperson/issues/24
assumed:
  - 2^27 terms, which follows from a 32 GiB sector
device: rtx-3090
each:
  log_size: [26, 27]
services:
  - run: [ec-gpu-gen, multiexp, "{{log_size}}"]
    ready: {paused_at: {kernel: blstrs__g1__G1Affine_multiexp}}
run: [ec-gpu-gen, multiexp, "{{log_size}}"]
on: [gpu, dry]
pin: call  # a GPU's compiler decides the private memory
expect:
  verdict: out-of-memory
  call: clEnqueueWriteBuffer
  code: -4
  stderr: CL_MEM_OBJECT_ALLOCATION_FAILURE
except:
  - when: {log_size: 26}
    expect:
      verdict: fits
      stdout: multiexp of 2^26 on the device
