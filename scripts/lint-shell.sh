#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")/.."

if command -v shellcheck >/dev/null; then
    shellcheck .ci/run scripts/*.sh
else
    echo "SKIPPED: shellcheck is not installed" >&2
    [[ ${CI:-} != true ]]
fi
