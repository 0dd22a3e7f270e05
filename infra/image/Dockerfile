# From the repository's root: docker build --file infra/image/Dockerfile --tag fogline:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --release --locked --package fogline --package fogline-operator \
    --features fogline/components \
    && infra/image/rootfs.sh /image target/release/fogline target/release/fogline-operator

FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title=Fogline org.opencontainers.image.licenses="MIT OR Apache-2.0"
ENV PATH=/bin
USER 65532:65532
ENTRYPOINT ["/bin/fogline"]
