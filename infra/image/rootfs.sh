#!/usr/bin/env bash
# usage: rootfs.sh FOLDER PROGRAM...
# Fills FOLDER with all that an image of these programs needs: them, their libraries and the public root certificates.
set -euo pipefail

root=$1
shift
for program; do
    file=$(type -P "$program") || { echo "error: there is no program $program" >&2; exit 1; }
    install -D "$file" "$root/bin/${program##*/}"
    { ldd "$file" 2>/dev/null || true; } | { grep -o '/[^ ]*' || true; } | while read -r library; do
        install -D "$library" "$root$library"
    done
done
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
echo 'fogline:x:65532:65532::/:' >"$root/etc/passwd"
chmod -R a+rX "$root"
