name: CI

on:
  push:
    branches: [main]
  pull_request:
  # A release runs all this first, and ships the packages that it makes.
  workflow_call:
    secrets:
      AUDIT_TERMS:
        description: Words that no package may hold.
        required: false

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  tests:
    name: Lint and test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - name: Use the oldest supported Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      - run: .ci/run

  supply-chain:
    name: Workflows, licences and advisories
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - run: go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: pipx run zizmor==1.34.0 --offline .github action.yml
      - run: cargo install --locked cargo-deny@0.19.0
      - run: cargo deny check

  packages:
    name: Packages (${{ matrix.runner }})
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # A binary needs the C library that it was built with or a later one, and the runner's is too new.
    container: docker.io/library/rust:1.95-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Set up Python and Git
        run: |
          apt-get update --quiet
          apt-get install --quiet --yes python3-venv
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: tests/package git crate pip wheel
      # A step of its own, so that no dependency's build script sees the words.
      - run: tests/package audit
        env:
          AUDIT_TERMS: ${{ secrets.AUDIT_TERMS }}
      - uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: packages-${{ runner.arch }}
          path: target/dist
          if-no-files-found: error
