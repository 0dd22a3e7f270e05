#!/usr/bin/env bash
# Runs the cluster test on two new kind clusters, and takes them down. This machine must reach their nodes, as Linux does.
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$(mktemp --directory)
export KUBECONFIG=$work/all FOGLINE_HUB_KUBECONFIG=$work/hub FOGLINE_EDGE_KUBECONFIG=$work/edge
trap 'kind delete clusters fogline-hub fogline-edge; rm -r "$work"' EXIT
infra/kind/start.sh
for node in hub edge; do
    kind get kubeconfig --name "fogline-$node" >"$work/$node"
done
cargo nextest run --workspace --locked --no-capture --filterset 'test(/^clusters::/)'
