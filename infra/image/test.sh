#!/usr/bin/env bash
# usage: test.sh FOLDER
# Builds the Dockerfile with Buildah and no registry, and tries the image. It needs root, and Debian.
#
# The base image is made from this machine's own programs. Its `cargo build` does not compile: it copies `fogline` and
# `fogline-operator` from FOLDER. Every other step is real.
set -euo pipefail
programs=$(realpath "$1")
cd "$(dirname "$0")/../.."
work=$(mktemp --directory)
trap 'rm -rf --one-file-system "$work"' EXIT
buildah() { command buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs "$@"; }
export BUILDAH_ISOLATION=chroot

base=$work/base
toolchain=$(rustc --print sysroot)
infra/image/rootfs.sh "$base" sh bash env install ldd grep chmod realpath dirname sort mkdir find rmdir xargs cut dpkg-query \
    "$toolchain"/bin/{cargo,rustc}
mkdir -p "$base"/{usr/local/bin,var/lib,tmp}
ln -s ../bin "$base/usr/bin"
cp -r /var/lib/dpkg "$base/var/lib/"
cp -L /etc/os-release "$base/etc/"
cp -rL --parents /usr/share/doc/{libc6,libgcc-s1,ca-certificates}/copyright /usr/share/dpkg "$base"
cat >"$base/usr/local/bin/cargo" <<'END'
#!/bin/bash
[[ $1 == build ]] || exec /bin/cargo --offline "$@"
install -D -t target/release /programs/fogline /programs/fogline-operator
END
chmod +x "$base/usr/local/bin/cargo"
container=$(buildah from scratch)
buildah add --quiet "$container" "$base" /
buildah config --env PATH=/usr/local/bin:/bin --env CARGO_HOME=/cargo --env "LD_LIBRARY_PATH=$toolchain/lib" "$container"
buildah commit --quiet "$container" base >/dev/null

buildah build --quiet --pull-never --file infra/image/Dockerfile --tag fogline --build-arg BASE=localhost/base --build-arg VERSION=test \
    --volume "$programs:/programs:ro" --volume "${CARGO_HOME:-$HOME/.cargo}:/cargo" --volume "$toolchain:$toolchain:ro" . >/dev/null
container=$(buildah from --pull-never fogline)
buildah run "$container" fogline play --objects 100 --seconds 1 --placement local
buildah run "$container" fogline-operator --version
[[ $(buildah inspect --type image --format '{{.OCIv1.Config.User}} {{index .OCIv1.Config.Labels "org.opencontainers.image.version"}}' fogline) == "65532:65532 test" ]]
image=$(buildah mount "$container")
grep -q '^Version: ' "$image/var/lib/dpkg/status.d/libc6"
grep -q '^rapier3d v.* Apache-2.0$' "$image/usr/share/doc/fogline/crates.txt"
ls "$image"/usr/share/doc/{libc6/copyright,fogline/LICENSE-MIT,fogline/crates/tokio-1*/LICENSE} >/dev/null
echo "The image runs, and has the licences of $(wc -l <"$image/usr/share/doc/fogline/crates.txt") crates."
