# No report: Filecoin's Groth16 prover at a size that fits, and at one that does not.
version: 1
assumed:
  - the device
  - a made-up circuit, with parameters of zero and a witness of 2^16
device: {like: t4, total: 4 GiB}
each:
  size: [22, 26]
run: [../../target/cuda/bin/supraseal-c2, "{{size}}"]
built_by: tools/build-cuda-workloads sppark-provers
on: [dry, {trace: "supraseal-c2-{{size}}.trace"}]
expect:
  verdict: fits
  stdout: made a proof
except:
  - when: {size: 26}
    expect: {verdict: out-of-memory, code: 2, stderr: out of memory}
# Its threads race for the device.
pin: verdict
