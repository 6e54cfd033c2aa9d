# Runs the tests in shards, then compares all their results with the committed baseline.
# Set the repository variable TIGHTFIT_GIT to the address of tightfit's repository.
# `--on cpu` serves OpenCL. For CUDA, use `--on gpu` and a runner that has one.
name: GPU memory gate

on:
  pull_request:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  TIGHTFIT_GIT: ${{ vars.TIGHTFIT_GIT }}

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
      - uses: taiki-e/install-action@nextest
      - run: sudo apt-get update && sudo apt-get install -y pocl-opencl-icd ocl-icd-opencl-dev
      - run: cargo install --locked --git "$TIGHTFIT_GIT" tightfit
      - run: cargo nextest run --no-fail-fast --partition "hash:$SHARD"
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER: tightfit runner --on cpu --device rtx-3060
          TIGHTFIT_RESULTS: ${{ runner.temp }}/results
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: tightfit-results-${{ matrix.shard }}
          path: ${{ runner.temp }}/results
          overwrite: true

  gate:
    needs: shard
    # A skipped job would count as a passed check.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$TIGHTFIT_GIT" tightfit
      - uses: actions/download-artifact@v4
        with:
          pattern: tightfit-results-*
          path: ${{ runner.temp }}/results
      - run: >-
          tightfit gate --baseline baseline.yaml --junit gate.xml --markdown -
          "$RUNNER_TEMP/results" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: tightfit-gate
          path: gate.xml
          overwrite: true
      - name: Fail if a shard failed
        if: ${{ needs.shard.result != 'success' }}
        run: exit 1
