#!/usr/bin/env bash
# With Docker, kind and Helm: builds the image, and starts the clusters fogline-hub and fogline-edge with it loaded.
# kind puts its nodes on one Docker network, so each reaches the other's node ports.
set -euo pipefail
cd "$(dirname "$0")/../.."

image=fogline:$(helm show chart charts/fogline | sed -n 's/^appVersion: //p')
# The tests upgrade to the second tag.
docker build --file infra/image/Dockerfile --tag "$image" --tag "$image-next" .
for cluster in fogline-hub fogline-edge; do
    kind get clusters | grep -qx "$cluster" || kind create cluster --name "$cluster" --wait 2m
    kind load docker-image --name "$cluster" "$image" "$image-next"
done
