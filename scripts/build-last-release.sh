#!/usr/bin/env bash
# Builds the programs of the last release beside its chart, for the test of an upgrade, and prints their folder.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=138814b
folder=$(realpath -m "${CARGO_TARGET_DIR:-target}/last-release/$commit")

if [[ ! -d $folder/chart ]]; then
    mkdir -p "$folder/source"
    git archive "$commit" | tar -x -C "$folder/source"
    # The test's games are small, so only the physics engine, which has a setting of its own, is optimised.
    (cd "$folder/source" && CARGO_TARGET_DIR=target cargo build --locked --quiet --package fogline --package fogline-operator \
        --config profile.dev.opt-level=0 --config 'profile.dev.package."*".opt-level=0' --config profile.dev.incremental=false)
    mv "$folder"/source/target/debug/{fogline,fogline-operator} "$folder"
    mv "$folder/source/charts/fogline" "$folder/chart"
    rm -rf "$folder/source"
fi
echo "$folder"
