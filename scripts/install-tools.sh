#!/usr/bin/env bash
# Installs the programs that the tests and linters run. Where it cannot, it says so: tests that need a
# missing program are then skipped, or fail if CI=true.
set -euo pipefail

missing=()
for program in nats-server redis-server shellcheck; do
    PATH=$PATH:/usr/sbin command -v "$program" >/dev/null || missing+=("$program")
done
# Detour is the peer that paths and crowds are compared with.
command -v c++ >/dev/null || missing+=(g++)
[[ -f /usr/include/recastnavigation/DetourCrowd.h ]] || missing+=(librecast-dev)
[[ ${#missing[@]} -gt 0 ]] || exit 0

as_root=()
[[ $EUID -eq 0 ]] || as_root=(sudo --non-interactive)
install=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get --quiet --quiet)
if ! { "${install[@]}" update && "${install[@]}" install --no-install-recommends "${missing[@]}"; }; then
    echo "could not install ${missing[*]}: install them with your package manager" >&2
    [[ ${CI:-} != true ]]
fi
