.PHONY: test test-all test-bevy test-packages test-ports test-production test-web web playground check tools lint lint-rust generate
timed := @scripts/timed.sh

# Installs the tools that it needs, then runs the linters and every test.
test: tools lint
	$(timed) "build" cargo nextest run --workspace --locked --no-run
	$(timed) "tests" cargo nextest run --workspace --locked
	$(timed) "doc tests" cargo test --workspace --locked --doc
	@$(MAKE) --no-print-directory test-web

# Builds the browser packages, and leaves their tarballs in target/npm.
web:
	$(timed) "web tools" scripts/install-web-tools.sh
	$(timed) "web packages" scripts/build-web.sh

# Serves the playground. With FOGLINE_API_KEY set, it also uses the gateway at FOGLINE_GATEWAY, or else `fogline dev`.
playground: web
	cd sdk/js && npx vite playground

# The Rust tests' build has the `fogline` that these play against.
test-web: web
	cargo nextest run --workspace --locked --no-run --cargo-quiet
	cd sdk/js && npx tsc --project playground
	$(timed) "web tests" node --test --test-concurrency=1 --test-reporter=spec sdk/js/tests/*.test.js

# Also the suites that need a big build of their own.
test-all: test test-bevy test-ports

# Windows under Wine, ARM64 under qemu, and the C# package under Mono.
test-ports: export FOGLINE_PORTS := $(abspath $(or $(CARGO_TARGET_DIR),target))/ports/built
test-ports: tools
	$(timed) "port tools" scripts/install-port-tools.sh
	$(timed) "port builds" scripts/build-ports.sh $(FOGLINE_PORTS)
	$(timed) "port tests" cargo nextest run --workspace --locked --run-ignored only --filterset 'test(/^ports::/)'

# Makes every package for this machine, and uses them outside the checkout.
test-packages: tools
	scripts/install-debian-packages.sh pkg-config
	$(timed) "the C archive" scripts/package.sh c
	$(timed) "the NuGet package" scripts/package.sh nuget
	$(timed) "the Unity package" scripts/package.sh unity
	$(timed) "the npm packages" scripts/package.sh npm
	$(timed) "the crates" scripts/package.sh crates
	$(timed) "using the packages" scripts/test-packages.sh

# The Dockerfile, and the long cluster tests: faults, each tool's upgrades, and an upgrade from the last release. They need root.
test-production: tools
	cargo nextest run --workspace --locked --no-run --cargo-quiet
	$(timed) "the image" infra/image/test.sh "$${CARGO_TARGET_DIR:-target}/debug"
	release=$$(scripts/build-last-release.sh) && FOGLINE_LAST_RELEASE=$$release \
		cargo nextest run --workspace --locked --run-ignored only --filterset 'test(/^clusters::/)'

test-bevy:
	cd sdk/bevy && cargo fmt --all --check
	cd sdk/bevy && cargo clippy --workspace --all-targets --all-features --locked -- -D warnings
	cd sdk/bevy && cargo test --locked

# The quick loop: format, lint, and the tests that start no server. It needs only Rust and cargo-nextest.
check: lint-rust
	$(timed) "tests that start no server" cargo nextest run --workspace --locked --profile check

tools:
	$(timed) "tools" scripts/install-tools.sh

lint-rust:
	$(timed) "format" cargo fmt --all --check
	$(timed) "clippy" cargo clippy --workspace --all-targets --locked -- -D warnings

lint: lint-rust
	$(timed) "clippy, the SDK alone" cargo clippy -p fogline-sdk --locked -- -D warnings
	$(timed) "clippy, the C library alone" cargo clippy -p fogline-c --no-default-features --locked -- -D warnings
	$(timed) "clippy, the default binary" cargo clippy -p fogline --locked -- -D warnings
	$(timed) "other linters" scripts/lint-others.sh

# Rewrites the protobuf messages in Rust and JavaScript, the dashboards, the CRDs, the values schema, the reference, the C header, the C# bindings and the herd's module from their sources.
generate:
	FOGLINE_GENERATE=1 cargo test --package fogline-protocol --test generated
	mkdir -p target/guests && scripts/build-guests.sh target/guests && cp target/guests/herd.wasm crates/sample/src/herd/
	node scripts/generate-codecs.js
	node dashboards/source/generate.js
	FOGLINE_GENERATE=1 cargo test --workspace --test operator generated
	FOGLINE_GENERATE=1 cargo test --workspace --test generated
