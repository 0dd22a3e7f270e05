#!/usr/bin/env bash
# Installs what builds for the web: a Rust for WebAssembly and Binaryen, from conda-forge, and the packages of sdk/js.
set -euo pipefail
cd "$(dirname "$0")/.."

# This Rust has a folder of its own, so that it builds nothing else.
if [[ ! -d .tools/guest/lib/rustlib/wasm32-unknown-unknown ]]; then
    micromamba create --quiet --yes --prefix "$(realpath -m .tools)/guest" --override-channels --channel conda-forge {rust,rust-std-wasm32-unknown-unknown}=1.96
fi
if [[ ! -x .tools/guest/bin/wasm-opt ]]; then
    micromamba install --quiet --yes --prefix "$(realpath -m .tools)/guest" --override-channels --channel conda-forge binaryen=121
fi

cd sdk/js
if [[ ! node_modules/.package-lock.json -nt package-lock.json ]]; then
    npm ci --no-audit --no-fund --loglevel error
fi
