# Scenarios on a runner with no GPU: dry, on the CPU or replayed. The others show as skipped.
# The project has tightfit as a dev-dependency and a `scenarios` test, like examples/toy-prover.
name: GPU memory, without a GPU

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  scenarios:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - name: Install PoCL, which only OpenCL programs need
        run: sudo apt-get update && sudo apt-get install -y pocl-opencl-icd ocl-icd-opencl-dev
      - run: cargo test --test scenarios
