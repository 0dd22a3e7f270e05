# Publishes the image and the chart for a tag such as v0.1.0.
#
# It needs the variables REGISTRY (a host) and REGISTRY_PATH (a path under it), and the secrets REGISTRY_USER and
# REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

env:
  IMAGE: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH }}/fogline

jobs:
  image:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: |
          grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -qx "version: ${GITHUB_REF_NAME#v}" charts/fogline/Chart.yaml
          grep -qx "appVersion: ${GITHUB_REF_NAME#v}" charts/fogline/Chart.yaml
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - name: Build, try and push
        env:
          ARCH: ${{ matrix.arch }}
        run: |
          tag="$IMAGE:${GITHUB_REF_NAME#v}-$ARCH"
          docker build --file infra/image/Dockerfile --tag "$tag" .
          docker run --rm "$tag" play --objects 100 --seconds 1 --placement local
          docker run --rm --entrypoint fogline-operator "$tag" --version
          docker push "$tag"

  chart:
    needs: image
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - name: Join the two images under one tag
        run: |
          tag="$IMAGE:${GITHUB_REF_NAME#v}"
          docker buildx imagetools create --tag "$tag" "$tag-amd64" "$tag-arm64"
      - name: Push the chart, with that image as its default
        run: |
          sed -i "s|^  repository: fogline$|  repository: $IMAGE|" charts/fogline/values.yaml
          helm package charts/fogline
          helm push "fogline-${GITHUB_REF_NAME#v}.tgz" "oci://${IMAGE%/*}/charts"
