# Every target links DuckDB's prebuilt library. Plain `cargo build` compiles DuckDB from source instead.

export DUCKDB_LIB_DIR := $(CURDIR)/.cache/duckdb
LIBRARY := libduckdb.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
CARGO_FLAGS := --locked --no-default-features --features warehouses
SERVERS := postgres trino snowflake bigquery

PYTHON_TOOLS := .cache/python/bin

.PHONY: build demo test test-browser test-warehouses $(SERVERS:%=test-%) lint dist bench

build: target/release/$(LIBRARY)
	cargo build $(CARGO_FLAGS) --release --package siltstone

demo: build
	fixtures/play-demo target/release/dbt

test: target/debug/$(LIBRARY) target/debug/deps/$(LIBRARY)
	cargo test $(CARGO_FLAGS) --workspace

# Needs Chromium on the PATH, or its path in CHROMIUM.
test-browser: target/debug/$(LIBRARY)
	cargo build $(CARGO_FLAGS) --package siltstone
	cd crates/site/browser && npm ci --no-audit --no-fund && npm test

# One server at a time, even under -j.
test-warehouses:
	for server in $(SERVERS); do $(MAKE) test-$$server || exit; done

# The conformance suite, then the tests through the binary. Both are built before the server starts.
$(SERVERS:%=test-%): SERVER_TESTS = cargo test $(CARGO_FLAGS) --features server-tests --workspace
$(SERVERS:%=test-%): test-%: target/debug/$(LIBRARY) target/debug/deps/$(LIBRARY)
	$(SERVER_TESTS) --no-run --test $* --test it
	scripts/warehouses/with $* sh -c '$(SERVER_TESTS) --test $* && $(SERVER_TESTS) --test it warehouses::$*'

lint: $(DUCKDB_LIB_DIR)/$(LIBRARY) $(PYTHON_TOOLS)
	cargo fmt --all --check
	cargo clippy $(CARGO_FLAGS) --features server-tests --workspace --all-targets -- -D warnings
	cargo clippy $(CARGO_FLAGS) --features server-tests --workspace $(SERVERS:%=--test %) -- -D warnings
	git grep -lE '^#!/usr/bin/env bash' | xargs shellcheck
	$(PYTHON_TOOLS)/ruff format --check --no-cache
	$(PYTHON_TOOLS)/ruff check --no-cache
	$(PYTHON_TOOLS)/mypy --strict --cache-dir .cache/mypy bench

dist: build $(PYTHON_TOOLS)
	scripts/dist $(CARGO_FLAGS)

# For example: make bench PEERS="path/to/dbt2 path/to/dbt1" PROJECTS=path/to/jaffle_shop ONLY=parse
bench: build $(PYTHON_TOOLS)
	$(PYTHON_TOOLS)/python bench/run.py target/release/dbt --only '$(value ONLY)' \
		$(addprefix --peer ,$(PEERS)) $(addprefix --project ,$(PROJECTS))

$(PYTHON_TOOLS): scripts/requirements.txt
	python3 -m venv $(@D)
	$@/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

$(DUCKDB_LIB_DIR)/$(LIBRARY): scripts/fetch-duckdb
	scripts/fetch-duckdb $(DUCKDB_LIB_DIR)

# A binary looks for the library in its own folder.
target/%/$(LIBRARY): $(DUCKDB_LIB_DIR)/$(LIBRARY)
	mkdir -p $(@D)
	cp $< $@
