# Two buffers of 4 GiB never fit an 8 GB card. The twin is half the size.
version: 1
report: https://github.com/filecoin-project/lotus/issues/2913
assumed:
  - 2^27 elements, which follows from a 32 GiB sector
each:
  device: [gtx-1070, rtx-2080-super]
  log_size: [26, 27]
run: [bellperson-0-9, fft, "{{log_size}}"]
on: [dry]
expect:
  verdict: recovered
  call: clEnqueueNDRangeKernel
  code: -4
  kernel: radix_fft
  stderr: GPU FFT failed! Falling back to CPU
except:
  - when: {log_size: 26}
    expect:
      verdict: fits
      stdout: FFT of 2^26 on the device
