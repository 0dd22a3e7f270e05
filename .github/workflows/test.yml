# Runs the linters and tests, which include the k6 smoke test, and then the cluster test on kind.
name: test

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # The tools are Debian's.
    container: {image: "rust:1.95-bookworm", options: --init}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 20}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - name: Install the tools
        run: |
          rustup component add clippy rustfmt
          apt-get update -qq && apt-get install -qq python3-venv
          scripts/install-tools.sh
      # The tests that need root on the machine itself, or outside data, say that they are skipped.
      - run: CI=false make test
      - run: .tools/bin/cargo-deny --locked check advisories

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with: {install_only: true}
      - name: Install the tools
        run: |
          rustup default 1.95
          cargo install --locked cargo-nextest
          npm ci
          mkdir -p .tools/bin && ln -s "$(command -v google-chrome)" .tools/bin/chromium
          echo "$PWD/.tools/bin" >>"$GITHUB_PATH"
      - run: infra/kind/test.sh
