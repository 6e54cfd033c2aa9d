# A reconstruction of the first call, on the vGPU of cmssw#47270.
version: 1
report: https://github.com/boundless-xyz/boundless/issues/1646
assumed:
  - the device, which is from another report
  - the calls that the real kernels made on an H200 at po2 17, scaled by the rows
device: h100l-1-12c
run: [keccak-reconstruction, "16"]
on: [dry]
expect:
  verdict: unsupported
  call: cuMemAllocAsync
  code: 801
