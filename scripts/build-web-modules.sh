#!/usr/bin/env bash
# Lints and builds the two WebAssembly modules of @fogline/sdk into its dist folder. They are the C library, linked with just the
# functions that the package's sources name. It needs the Rust that install-web-tools.sh installs.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$(realpath -m .tools/guest/bin):$PATH
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/web CARGO_BUILD_TARGET=wasm32-unknown-unknown
unset RUSTC CARGO
package=sdk/js/sdk
library=(--package fogline-c --no-default-features --locked --quiet)

cargo fetch --locked --quiet --target "$CARGO_BUILD_TARGET"
# A panic's message is to name no folder of this machine.
flags=""
for folder in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    flags+=" --remap-path-prefix=$folder=crates"
done

output=$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET
# Cargo goes by a source's date, and these builds take minutes, so a fresh clone of the same sources reuses the last ones.
sources=$(find Cargo.{toml,lock} scripts/build-web-modules.sh crates/{core,workloads,sdk,c} -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
if [[ $sources != "$(cat "$output/sources" 2>/dev/null)" ]]; then
    rm -f "$output/sources"
    cargo clippy "${library[@]}" -- -D warnings
    RUSTFLAGS="$flags --cfg fogline_no_engine" cargo rustc "${library[@]}" --profile web-light --crate-type staticlib
    RUSTFLAGS="$flags -Ctarget-feature=+simd128" cargo rustc "${library[@]}" --profile web --crate-type staticlib
    echo "$sources" >"$output/sources"
fi

# Usage: link MODULE PROFILE STRIP SOURCE...
link() {
    mapfile -t exports < <(grep --only-matching --no-filename '\bfogline_[a-z_]*' "${@:4}" | sort --unique)
    "$(rustc --print target-libdir)/../bin/rust-lld" -flavor wasm --no-entry --stack-first -z stack-size=1048576 -O2 --compress-relocations "--strip-$3" \
        "${exports[@]/#/--export=}" -o "$package/dist/$1.wasm" "$output/$2/libfogline_c.a"
}

mkdir -p "$package/dist"
link session web-light debug "$package"/src/*.ts
link engine web all "$package"/src/*.ts "$package"/src/engine/*.ts
# Putting the copies of each generic function side by side lets gzip, whose window is small, find their repeats.
features=(bulk-memory multivalue mutable-globals nontrapping-float-to-int reference-types sign-ext)
wasm-opt "${features[@]/#/--enable-}" --reorder-functions-by-name --strip-debug --strip-producers "$package/dist/session.wasm" --output "$package/dist/session.wasm"
