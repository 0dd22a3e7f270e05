#!/usr/bin/env bash
# Builds the browser packages, and leaves their tarballs in target/npm.
set -euo pipefail
cd "$(dirname "$0")/../sdk/js"

rm -rf sdk/dist rapier/dist ../../target/npm
node generate-abi.js
cp ../../services/game-gateway/view/sockets.js sdk/src/generated/
../../scripts/build-web-modules.sh
for package in sdk rapier; do
    npx tsc --project $package
    cp ../../LICENSE-* $package/
done
mkdir -p ../../target/npm
npm pack --workspace sdk --workspace rapier --pack-destination ../../target/npm --loglevel error
