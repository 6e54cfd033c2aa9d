# An existing test suite, unchanged, on one large GPU as if on smaller ones.
# Set the repository variable TIGHTFIT_GIT to the address of tightfit's repository.
name: GPU memory, on a GPU

# Not on pull requests: a fork's code would run on your machine.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        device: [rtx-3060, rtx-4090]
    steps:
      - uses: actions/checkout@v4
      - uses: taiki-e/install-action@nextest
      - name: Install tightfit
        env:
          TIGHTFIT_GIT: ${{ vars.TIGHTFIT_GIT }}
        run: cargo install --locked --git "$TIGHTFIT_GIT" tightfit
      - run: tightfit doctor
      - run: cargo nextest run --release --no-fail-fast
        env:
          CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER: tightfit runner --on gpu --device ${{ matrix.device }}
