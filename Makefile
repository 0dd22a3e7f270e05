.PHONY: test tools lint

# Installs the tools that it needs, then runs the linters and every test.
test: tools lint
	cargo test --workspace --locked

tools:
	scripts/install-tools.sh

lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy -p fogline-sdk --locked -- -D warnings
	scripts/lint-shell.sh
