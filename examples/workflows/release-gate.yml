# Runs the tests in shards, then compares all their results with the committed baseline.
# Fill in the two values under `env`.
# `--on cpu` serves OpenCL, and CUDA code that has PTX. For full-size runs, use `--on dry`.
name: GPU memory gate

on:
  pull_request:
  push:
    tags: ["v*"]

permissions:
  contents: read

# Written here, because a pull request from a fork gets none of the repository's variables.
env:
  TIGHTFIT_GIT: ADDRESS-OF-TIGHTFITS-REPOSITORY
  # The commit or tag that made the baseline. Another version may give other figures.
  TIGHTFIT_REV: COMMIT-OF-TIGHTFIT
  # The shards and the gate share this name, so no result of another run can count.
  TIGHTFIT_RUN: ${{ github.run_id }}

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v6
      - uses: taiki-e/install-action@nextest
      - run: sudo apt-get update && sudo apt-get install -y pocl-opencl-icd ocl-icd-opencl-dev
      - run: cargo install --locked --git "$TIGHTFIT_GIT" --rev "$TIGHTFIT_REV" tightfit
      - run: cargo nextest run --no-fail-fast --partition "hash:$SHARD"
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER: tightfit runner --on cpu --device rtx-3060
          TIGHTFIT_RESULTS: ${{ runner.temp }}/results
      - uses: actions/upload-artifact@v7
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
      - uses: actions/checkout@v6
      - run: cargo install --locked --git "$TIGHTFIT_GIT" --rev "$TIGHTFIT_REV" tightfit
      - uses: actions/download-artifact@v8
        with:
          pattern: tightfit-results-*
          path: ${{ runner.temp }}/results
      - run: >-
          tightfit gate --baseline baseline.yaml --junit gate.xml --markdown -
          "$RUNNER_TEMP/results" >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: tightfit-gate
          path: gate.xml
          overwrite: true
      - name: Fail if a shard failed
        if: ${{ needs.shard.result != 'success' }}
        run: exit 1
