#!/usr/bin/env bash
# Makes the SDK's packages, in target/packages.
#
#   scripts/package.sh c [TARGET]   the C archive for a Rust target, by default this machine's
#   scripts/package.sh nuget        the NuGet package, with the library of each C archive that is there
#   scripts/package.sh unity        the Unity package, likewise
#   scripts/package.sh npm          the browser packages
#   scripts/package.sh crates       the crates, each verified against the packages of its dependencies
#
# `c` also runs on macOS, and in Git's shell on Windows.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:$PWD/.tools/bin
out=$PWD/target/packages
version=$(sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml)
# It changes only if a program that was built with an older header would break.
abi_version=0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"

fail() {
    echo "$1" >&2
    exit 2
}

# Sets what differs between targets: where the libraries go in a C archive, which of them a linker is given, the flags
# that they are linked with, and the platform's names in .NET and in Unity. Unity has no player for ARM64 Linux.
describe_target() {
    shared=lib/libfogline_c.so linked=lib/libfogline_c.so static=lib/libfogline_c.a link_name=fogline_c link_flag=
    unity_platform='' editor_os=''
    case $1 in
    x86_64-unknown-linux-gnu) runtime=linux-x64 unity_platform='Standalone: Linux64' editor_os=Linux ;;
    aarch64-unknown-linux-gnu) runtime=linux-arm64 ;;
    x86_64-pc-windows-msvc | x86_64-pc-windows-gnu) runtime=win-x64 unity_platform='Standalone: Win64' editor_os=Windows ;;
    aarch64-apple-darwin) runtime=osx-arm64 unity_platform='Standalone: OSXUniversal' editor_os=OSX ;;
    aarch64-linux-android) runtime=android-arm64 unity_platform='Android: Android' ;;
    *) fail "there is no package for the target $1: see docs/platforms.md" ;;
    esac
    case $1 in
    *-linux-gnu) shared=lib/libfogline_c.so.$abi_version link_flag=-Wl,-soname,libfogline_c.so.$abi_version ;;
    # Android 15 has devices with pages of 16 KB, which load no library that is aligned to less.
    *-android) link_flag=-Wl,-soname,libfogline_c.so,-z,max-page-size=16384 ;;
    *-darwin) shared=lib/libfogline_c.dylib linked=$shared link_flag=-Wl,-install_name,@rpath/libfogline_c.dylib ;;
    *-msvc) shared=bin/fogline_c.dll linked=lib/fogline_c.dll.lib static=lib/fogline_c.lib link_name=fogline_c.dll ;;
    *-windows-gnu) shared=bin/fogline_c.dll linked=lib/libfogline_c.dll.a ;;
    esac
    # The shared library's name as cargo writes it, and as .NET looks for it.
    library=$(basename "${shared%."$abi_version"}")
}

package_c() {
    local target=${1:-$(rustc --print host-tuple)}
    local name=fogline-$version-$target built=${CARGO_TARGET_DIR:-$PWD/target}/$target/release
    local root=$work/$name template
    describe_target "$target"
    cargo rustc --locked --release --target "$target" --package fogline-c --lib --color never -- \
        --print native-static-libs ${link_flag:+-C "link-arg=$link_flag"} 2>&1 | tee "$work/build.log" >&2
    # MSVC's list ends with a flag for its own runtime, which CMake would take for a file.
    system_libraries=$(sed -n 's| /defaultlib:[^ ]*||; s/^note: native-static-libs: //p' "$work/build.log" | tr -d '\r')

    mkdir -p "$root/include" "$root/lib/cmake/fogline" "$root/lib/pkgconfig" "$root/$(dirname "$shared")"
    cp sdk/c/include/fogline.h "$root/include"
    cp "$built/$library" "$root/$shared"
    cp "$built/$(basename "$static")" "$root/$static"
    case $target in
    *-linux-gnu) ln -s "$(basename "$shared")" "$root/$linked" ;;
    *-windows-*) cp "$built/$(basename "$linked")" "$root/$linked" ;;
    esac
    for template in cmake/fogline/fogline-config.cmake cmake/fogline/fogline-config-version.cmake pkgconfig/fogline.pc; do
        sed -e "s|@VERSION@|$version|; s|@SHARED@|$shared|; s|@LINKED@|$linked|; s|@STATIC@|$static|" \
            -e "s|@LINK_NAME@|$link_name|; s|@SYSTEM_LIBRARIES@|$system_libraries|" \
            "sdk/c/package/$(basename "$template").in" >"$root/lib/$template"
    done
    scripts/crate-notices.sh "$root/share/doc/fogline" --package fogline-c --target "$target"
    tar -czf "$out/$name.tar.gz" -C "$work" "$name"
}

# Usage: for_each_c_archive FUNCTION. Unpacks and describes each archive, and calls the function with its folder and target.
for_each_c_archive() {
    local archive name
    for archive in "$out/fogline-$version"-*.tar.gz; do
        [[ -f $archive ]] || fail "there is no C archive in target/packages: run scripts/package.sh c"
        name=$(basename "$archive" .tar.gz)
        tar -xzf "$archive" -C "$work"
        describe_target "${name#"fogline-$version-"}"
        "$1" "$work/$name" "${name#"fogline-$version-"}"
    done
}

# Usage: add_notices ARCHIVE-FOLDER TARGET FOLDER. Each target has a list of crates of its own.
add_notices() {
    cp -R "$1/share/doc/fogline/." "$3"
    mv "$3/crates.txt" "$3/crates-$2.txt"
}

add_to_nuget() {
    install -D -m 755 "$1/$shared" "$work/nuget/runtimes/$runtime/native/$library"
    add_notices "$1" "$2" "$work/nuget/notices"
}

package_nuget() {
    for_each_c_archive add_to_nuget
    export DOTNET_CLI_HOME=$work DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false
    export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true
    dotnet pack 'sdk/csharp/Dotnet~/Fogline' --nologo --disable-build-servers \
        --source "$work/nuget" --artifacts-path "$work/built" --output "$out" "-p:PackedFolder=$work/nuget"
}

# Usage: write_meta PATH. Unity ignores a file of a package that has no .meta. The rest of that file is read from stdin.
write_meta() {
    { printf 'fileFormatVersion: 2\nguid: %s\n' "$(printf 'fogline/%s' "$1" | sha256sum | cut -c 1-32)" && cat; } >"$work/package/$1.meta"
}

# Usage: plugin_platform PLATFORM ENABLED SETTINGS.
plugin_platform() {
    printf '  - first:\n      %s\n    second:\n      enabled: %s\n      settings: {%s}\n' "$@"
}

add_to_unity() {
    [[ -n $unity_platform ]] || return 0
    local cpu=x86_64
    [[ $2 != aarch64-* ]] || cpu=ARM64
    install -D -m 755 "$1/$shared" "$work/package/Plugins/$runtime/$library"
    add_notices "$1" "$2" "$work/package/Notices~"
    write_meta Plugins <<<'folderAsset: yes'
    write_meta "Plugins/$runtime" <<<'folderAsset: yes'
    {
        printf 'PluginImporter:\n  serializedVersion: 2\n  platformData:\n'
        plugin_platform 'Any:' 0 ''
        [[ -z $editor_os ]] || plugin_platform 'Editor: Editor' 1 "CPU: $cpu, DefaultValueInitialized: true, OS: $editor_os"
        plugin_platform "$unity_platform" 1 "CPU: $cpu"
    } | write_meta "Plugins/$runtime/$library"
}

package_unity() {
    mkdir "$work/package"
    cp -R sdk/csharp/{package.json,package.json.meta,Runtime,Runtime.meta,Samples~} "$work/package"
    for_each_c_archive add_to_unity
    tar -czf "$out/com.fogline.sdk-$version.tgz" -C "$work" package
}

package_npm() {
    make --no-print-directory web
    cp target/npm/*.tgz "$out"
}

package_crates() {
    # Cargo takes a registry's crate never to change, so in the same folder it would verify against the last run's.
    local built=$work/built folder name patches=()
    # A packaged crate lacks the workspace's profiles, and debug information for all of them takes over 12 GB.
    export CARGO_TARGET_DIR=$built CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
    cargo package --locked --workspace --exclude fogline-lab --exclude fogline-testkit --exclude fogline-fuzz "$@"
    # The Bevy plug-in has a workspace of its own, so it is told where the packages of its dependencies are.
    for folder in "$built"/package/fogline-*/; do
        name=$(basename "$folder")
        patches+=(--config "patch.crates-io.${name%-*}.path='$folder'")
    done
    cargo package --manifest-path sdk/bevy/Cargo.toml --package fogline-bevy --exclude-lockfile "${patches[@]}" "$@"
    cargo package --manifest-path sdk/guest/Cargo.toml --locked "$@"
    rm -rf "$out/crates"
    mkdir "$out/crates"
    cp "$built"/package/*.crate "$out/crates"
}

case ${1:-} in
c | nuget | unity | npm | crates) "package_$1" "${@:2}" ;;
*) fail "usage: scripts/package.sh c [TARGET] | nuget | unity | npm | crates" ;;
esac
