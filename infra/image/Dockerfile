# From the repository's root: docker build --file infra/image/Dockerfile --tag fogline:0.1.0 .
# A Debian with Rust. Give it with a digest, or from your own mirror, if you must.
ARG BASE=docker.io/library/rust:1.95-bookworm
FROM $BASE AS build
WORKDIR /src
COPY . .
ENV PACKAGES="--package fogline --package fogline-operator --features fogline/components"
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked $PACKAGES \
    && infra/image/rootfs.sh /image target/release/fogline target/release/fogline-operator \
    && infra/image/notices.sh /image $PACKAGES

FROM scratch
ARG VERSION
ARG SOURCE
ARG REVISION
COPY --from=build /image /
LABEL org.opencontainers.image.title=Fogline org.opencontainers.image.licenses="MIT OR Apache-2.0" \
    org.opencontainers.image.version=$VERSION org.opencontainers.image.source=$SOURCE org.opencontainers.image.revision=$REVISION
ENV PATH=/bin
USER 65532:65532
ENTRYPOINT ["/bin/fogline"]
