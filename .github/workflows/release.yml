# A tag such as v0.2.0 runs CI, and then drafts a release with the tarball and the wheel.
# Publishing that draft sends the crates to crates.io and the wheel to PyPI.
#
# That needs an environment named `release`, with the secret CARGO_REGISTRY_TOKEN, which PyPI knows
# as a trusted publisher.
name: Release

on:
  push:
    tags: ["v*"]
  release:
    types: [published]

permissions:
  contents: read

jobs:
  checks:
    if: ${{ github.event_name == 'push' }}
    uses: ./.github/workflows/ci.yml

  draft:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - uses: dtolnay/rust-toolchain@1.95
      - name: Check the tag, and take its notes from the changelog
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          awk -v version="$version" '/^## / { inside = $2 == version; next } inside' CHANGELOG.md > "$RUNNER_TEMP/notes.md"
          test -s "$RUNNER_TEMP/notes.md"
      - name: Build the tarball and the wheel, and try them
        run: ci/checks/install release
        env:
          # The runner allows no user namespaces, and these scenarios write no file.
          TIGHTFIT_ALLOW_UNGUARDED: "1"
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file "$RUNNER_TEMP/notes.md" target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}

  publish:
    if: ${{ github.event_name == 'release' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v6
      - uses: dtolnay/rust-toolchain@1.95
      - run: cargo publish --locked --workspace
        env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
      - run: gh release download "$GITHUB_REF_NAME" --pattern '*.whl' --dir dist
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: pypa/gh-action-pypi-publish@release/v1
