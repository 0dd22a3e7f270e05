.PHONY: test tools lint generate

# Installs the tools that it needs, then runs the linters and every test.
test: tools lint
	cargo test --workspace --locked

tools:
	scripts/install-tools.sh

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy -p fogline-sdk --locked -- -D warnings
	cargo clippy -p fogline-c --no-default-features --locked -- -D warnings
	scripts/lint-others.sh

# Rewrites the dashboards, the CRDs, the values schema, the reference, the C header, the C# bindings and the herd's module from their sources.
generate:
	mkdir -p target/guests && scripts/build-guests.sh target/guests && cp target/guests/herd.wasm crates/lab/src/herd/
	node dashboards/source/generate.js
	FOGLINE_GENERATE=1 cargo test --workspace --test operator generated
	FOGLINE_GENERATE=1 cargo test --workspace --test generated
