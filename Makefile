# Every target links DuckDB's prebuilt library. Plain `cargo build` compiles DuckDB from source instead.

export DUCKDB_LIB_DIR := $(CURDIR)/.cache/duckdb
LIBRARY := libduckdb.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
CARGO_FLAGS := --locked --no-default-features

.PHONY: build demo test lint

build: target/release/$(LIBRARY)
	cargo build $(CARGO_FLAGS) --release --package siltstone

demo: build
	fixtures/play-demo target/release/dbt

test: target/debug/$(LIBRARY) target/debug/deps/$(LIBRARY)
	cargo test $(CARGO_FLAGS) --workspace

lint: $(DUCKDB_LIB_DIR)/$(LIBRARY)
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets -- -D warnings
	git grep -lE '^#!/usr/bin/env bash' | xargs shellcheck

$(DUCKDB_LIB_DIR)/$(LIBRARY): scripts/fetch-duckdb
	scripts/fetch-duckdb $(DUCKDB_LIB_DIR)

# A binary looks for the library in its own folder.
target/%/$(LIBRARY): $(DUCKDB_LIB_DIR)/$(LIBRARY)
	mkdir -p $(@D)
	cp $< $@
