# No report: the prover drops the error of a multiplication, and returns a wrong proof. Found by `sweep`.
version: 1
assumed:
  - the device
  - a chain of 2^10 squarings, with a setup whose secrets are known
device: t4
fault: {call: cuMemAllocAsync, nth: 11}
run: [../../target/cuda/bin/supraseal-c2, "10", --check]
built_by: tools/build-cuda-workloads sppark-provers
on: [cpu]
expect:
  verdict: out-of-memory
  call: cuMemAllocAsync
  stderr: the proof does not verify
# Its threads race for the device.
pin: call
