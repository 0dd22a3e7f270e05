#!/usr/bin/env bash
# Installs the programs that the tests and linters run. Where it cannot, it says so: tests that need a
# missing program are then skipped, or fail if CI=true.
set -euo pipefail

missing=()
for program in nats-server redis-server shellcheck; do
    PATH=$PATH:/usr/sbin command -v "$program" >/dev/null || missing+=("$program")
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

as_root=()
[[ $EUID -eq 0 ]] || as_root=(sudo --non-interactive)
install=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get --quiet --quiet)
if ! { "${install[@]}" update && "${install[@]}" install --no-install-recommends "${missing[@]}"; }; then
    echo "could not install ${missing[*]}: install them with your package manager" >&2
    [[ ${CI:-} != true ]]
fi
