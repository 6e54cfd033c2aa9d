# The FFT on CUDA, where the allocation itself fails. The twin is half the size.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^27 elements, which follows from a 32 GiB sector
device: rtx-2080-super
each:
  log_size: [26, 27]
run: [../../target/cuda/bin/ec-gpu-gen-cuda, fft, "{{log_size}}"]
built_by: tools/build-cuda-workloads ec-gpu-gen-cuda
on: [gpu, dry]
expect:
  verdict: out-of-memory
  call: cuMemAlloc
  code: 2
  stderr: out of memory
except:
  - when: {log_size: 26}
    expect:
      verdict: fits
      stdout: FFT of 2^26 on the device
