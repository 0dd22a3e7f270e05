#!/usr/bin/env bash
# With Docker, kind, kubectl and Helm: builds the image, starts a hub and an edge cluster, and joins them.
# Take them down with: kind delete clusters fogline-hub fogline-edge
set -euo pipefail
cd "$(dirname "$0")/../.."

infra/kind/start.sh
install() {
    helm upgrade --install fogline charts/fogline --kube-context "kind-fogline-$1" --namespace fogline \
        --create-namespace --wait --timeout 10m --set gateway.service.type=NodePort "${@:2}"
}
hub() { kubectl --context kind-fogline-hub --namespace fogline "$@"; }

install hub --set edgeLink.service.type=NodePort --set sites.edge.capacityCores=4
hub wait --for jsonpath='{.status.joinSecret}' edgesite/edge --timeout 2m
token=$(hub get secret fogline-join-edge --output jsonpath='{.data.token}' | base64 -d)
install edge --set role=edge --set join.token="$token"
helm test fogline --kube-context kind-fogline-hub --namespace fogline
hub get workerpools,edgesites,games
