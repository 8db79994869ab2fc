# Tests every push, and attaches a binary for each platform to the release of a tag.
name: build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Ubuntu on offer, so that the binary asks for an old glibc.
          - { runner: ubuntu-22.04, platform: linux-x86_64, binary: nodesmith }
          - { runner: ubuntu-22.04-arm, platform: linux-arm64, binary: nodesmith }
          - { runner: macos-15, platform: macos-arm64, binary: nodesmith }
          - { runner: windows-2025, platform: windows-x86_64, binary: nodesmith.exe }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo test --locked
      - run: cargo build --locked --release
      - name: Pack the binary with its licence and manual page
        env:
          BINARY: target/release/${{ matrix.binary }}
          NAME: nodesmith-${{ matrix.platform }}
        run: |
          mkdir "$NAME"
          cp "$BINARY" LICENSE README.md "$NAME"
          "$BINARY" man >"$NAME/nodesmith.1"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: nodesmith-*.tar.gz

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [lint, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum nodesmith-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --generate-notes nodesmith-*.tar.gz SHA256SUMS
