name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    # The checks install Debian's packages. The guard's tests make namespaces and mounts.
    container:
      image: debian:bookworm
      options: --privileged --init
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates curl git
      - uses: actions/checkout@v6
        with:
          # `cargo install --git` cannot read a shallow clone.
          fetch-depth: 0
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # The oldest Rust that Cargo.toml allows.
      - uses: dtolnay/rust-toolchain@1.95
        with:
          components: clippy, rustfmt
      - run: .ci/run --without-listings
