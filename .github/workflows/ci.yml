name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  everything:
    name: Linux, with real editors and model servers
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --profile minimal --component clippy,rustfmt --target wasm32-unknown-unknown "$RUSTUP_TOOLCHAIN"
      - uses: mamba-org/setup-micromamba@v2
      - name: Let ordinary users make namespaces, as the sandbox does
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the rigs that only root can
        run: sudo apt-get update && sudo apt-get install --yes xvfb xdotool dunst dbus
      - run: bash .ci/run

  platforms:
    name: Test and package on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # An old Ubuntu, so that the binary needs no new glibc.
        os: [ubuntu-22.04, macos-latest, windows-latest]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --profile minimal --component clippy --target wasm32-unknown-unknown "$RUSTUP_TOOLCHAIN"
      - uses: mamba-org/setup-micromamba@v2
      - run: cargo xtask test clippy rust demo
      - run: cargo xtask dist
      - uses: actions/upload-artifact@v4
        with:
          name: kairo-${{ matrix.os }}
          path: target/dist/*
