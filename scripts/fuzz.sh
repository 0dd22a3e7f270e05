#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS [TARGET...]]. Runs each fuzz target, or those named, under libFuzzer: by default for
# ten minutes. It needs a C++ compiler. What it finds goes to target/fuzz/; copy that to dev/fuzz/found/ with the fix.
set -euo pipefail

# Cargo calls this script in place of rustc for the workspace's own crates, so only they are instrumented.
if [[ ${1:-} == *rustc ]]; then
    [[ " $* " == *" build_script_build "* ]] && exec "$@"
    coverage=(level=4 inline-8bit-counters pc-table trace-compares)
    exec "$@" -Cpasses=sancov-module "${coverage[@]/#/-Cllvm-args=-sanitizer-coverage-}"
fi

cd "$(dirname "$0")/.."
seconds=${1:-600}
RUSTC_WORKSPACE_WRAPPER=$PWD/scripts/fuzz.sh cargo build --workspace --locked --example libfuzzer --features fogline-fuzz/libfuzzer-sys
mkdir -p target/fuzz
fuzzer=$(mktemp target/fuzz/libfuzzer.XXXX)
trap 'rm -f "$fuzzer"' EXIT
install "${CARGO_TARGET_DIR:-target}"/debug/examples/libfuzzer "$fuzzer"

targets=("${@:2}")
[[ ${#targets[@]} -gt 0 ]] || mapfile -t targets < <("$fuzzer" 2>/dev/null)
status=0
for target in "${targets[@]}"; do
    export FOGLINE_FUZZ_TARGET=$target FOGLINE_FUZZ_CORPUS=target/fuzz/$target
    mkdir -p "$FOGLINE_FUZZ_CORPUS"
    if "$fuzzer" "$FOGLINE_FUZZ_CORPUS" -max_total_time="$seconds" -max_len=8192 -timeout=20 -rss_limit_mb=2048 \
        -artifact_prefix="target/fuzz/$target-" 2>"target/fuzz/$target.log"; then
        echo "$target: $(tail -n 1 "target/fuzz/$target.log")"
    else
        echo "$target: FAILED; see target/fuzz/$target.log"
        status=1
    fi
done
exit "$status"
