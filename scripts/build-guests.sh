#!/usr/bin/env bash
# Usage: scripts/build-guests.sh FOLDER. Lints sdk/guest, and builds herd.wasm, score.wasm and score-c.wasm into FOLDER.
# It needs clang, lld, and a Rust with the target wasm32-unknown-unknown, such as the one that install-tools.sh installs.
set -euo pipefail
out=$(realpath "$1")
cd "$(dirname "$0")/../sdk/guest"
PATH=$(realpath -m ../../.tools/guest/bin):$PATH
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-../../target}/guest CARGO_BUILD_TARGET=wasm32-unknown-unknown
unset RUSTC CARGO

cargo fetch --locked --quiet
# A small stack is quicker to save, and a panic's message is to name no folder of this machine.
export RUSTFLAGS=-Clink-arg=-zstack-size=65536
for sources in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    RUSTFLAGS+=" --remap-path-prefix=$sources=crates"
done
cargo fmt --all --check
cargo clippy --workspace --lib --examples --locked --quiet -- -D warnings
cargo build --workspace --lib --examples --locked --quiet --release
install -m 644 "$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET"/release/{herd.wasm,examples/score.wasm} "$out"

clang --target=wasm32 -O2 -mbulk-memory -nostdlib -Wl,--no-entry,--stack-first -Wall -Wextra -Werror -Iinclude -o "$out/score-c.wasm" examples/score.c
