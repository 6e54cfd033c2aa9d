# An existing test suite, unchanged, on one large GPU as if on smaller ones.
# Fill in the two values under `env`.
name: GPU memory, on a GPU

# Not on pull requests: a fork's code would run on your machine.
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

env:
  TIGHTFIT_GIT: ADDRESS-OF-TIGHTFITS-REPOSITORY
  # A commit or a tag. Another version may give other figures.
  TIGHTFIT_REV: COMMIT-OF-TIGHTFIT

jobs:
  tests:
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        device: [rtx-3060, rtx-4090]
    steps:
      - uses: actions/checkout@v6
      - uses: dtolnay/rust-toolchain@stable
      - uses: taiki-e/install-action@nextest
      - run: cargo install --locked --git "$TIGHTFIT_GIT" --rev "$TIGHTFIT_REV" tightfit
      - name: Check that the GPU works
        run: |
          tightfit doctor | tee "$RUNNER_TEMP/doctor"
          grep -qE '^gpu +\w+ +(yes|maybe)' "$RUNNER_TEMP/doctor"
      # One test at a time: they take turns on the card, and nextest would count the wait against them.
      - run: cargo nextest run --release --no-fail-fast -j1
        env:
          CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER: tightfit runner --on gpu --device ${{ matrix.device }}
