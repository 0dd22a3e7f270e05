#!/usr/bin/env bash
# Usage: scripts/timed.sh PHASE COMMAND... Runs the command, and says how long it took.
set -uo pipefail
"${@:2}"
status=$?
printf '== %s: %d min %02d s\n' "$1" $((SECONDS / 60)) $((SECONDS % 60)) >&2
exit "$status"
