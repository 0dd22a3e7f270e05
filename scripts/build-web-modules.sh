#!/usr/bin/env bash
# Builds the two WebAssembly modules of @fogline/sdk into its dist folder. They are the C library, linked with just the
# functions that the package's sources name. It needs the Rust that install-tools.sh installs for wasm32.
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
for sources in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    flags+=" --remap-path-prefix=$sources=crates"
done

# Usage: build MODULE PROFILE RUSTFLAGS SOURCE...
build() {
    RUSTFLAGS="$flags $3" cargo rustc "${library[@]}" --profile "$2" --crate-type staticlib
    mapfile -t exports < <(grep --only-matching --no-filename '\bfogline_[a-z_]*' "${@:4}" | sort --unique)
    "$(rustc --print target-libdir)/../bin/rust-lld" -flavor wasm --no-entry --stack-first -z stack-size=1048576 -O2 --compress-relocations \
        "${FOGLINE_WEB_STRIP:---strip-all}" "${exports[@]/#/--export=}" -o "$package/dist/$1.wasm" "$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET/$2/libfogline_c.a"
}

mkdir -p "$package/dist"
build session web-light "--cfg fogline_no_engine" "$package"/src/*.ts
build engine web "-Ctarget-feature=+simd128" "$package"/src/*.ts "$package"/src/engine/*.ts
