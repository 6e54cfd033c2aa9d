# No report: Filecoin's Groth16 prover at a size that fits, and at one that does not. It does not
# check the result of its multiplications, so it returns a proof after the refusal, and exits with 0.
version: 1
assumed:
  - the device
  - a made-up circuit, with parameters of zero and a witness of 2^16
device: {like: t4, total: 4 GiB}
each:
  size: [22, 25]
run: [../../target/cuda/bin/supraseal-c2, "{{size}}"]
built_by: ci/build-cuda-workloads sppark-provers
on: [dry, {trace: "supraseal-c2-{{size}}.trace"}]
expect:
  verdict: fits
  stdout: made a proof
except:
  - when: {size: 25}
    expect: {verdict: recovered, code: 2}
# Its threads race for the device.
pin: verdict
