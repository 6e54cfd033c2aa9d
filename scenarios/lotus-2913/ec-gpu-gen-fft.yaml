# Today's code still fails on 8 GB, and has no fall back of its own. The twin is half the size.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^27 elements, which follows from a 32 GiB sector
device: gtx-1070
each:
  log_size: [26, 27]
run: [ec-gpu-gen, fft, "{{log_size}}"]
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
      stdout: FFT of 2^26 on the device
