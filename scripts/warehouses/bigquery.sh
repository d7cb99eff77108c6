#!/usr/bin/env bash
# bqemulator, an emulator of BigQuery, for `with`. Exports BIGQUERY_ENDPOINT.
# shellcheck disable=SC2154,SC2034 # `with` sets cache and data, and reads isolated.

# Where it finds no file, Google's search for default credentials goes on to a metadata service.
isolated=true
export SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true AWS_EC2_METADATA_DISABLED=true

install_server() {
  install_python bqemulator==1.4.0 duckdb==1.5.5 duckdb-extension-spatial==1.5.5 numpy
}

start_server() {
  local port
  port=$(free_port)
  export BIGQUERY_ENDPOINT=http://127.0.0.1:$port

  # The emulator downloads DuckDB's spatial extension unless it finds it in its home.
  HOME=$data "$cache/bigquery/bin/python" -c 'import duckdb, sys; duckdb.install_extension(sys.argv[1])' \
    "$cache"/bigquery/lib/*/site-packages/duckdb_extension_spatial/extensions/*/spatial.duckdb_extension
  serve env HOME="$data" BQEMU_ENABLE_FORMAT_EXTENSIONS=false "$cache/bigquery/bin/bqemulator" start --ephemeral \
    --rest-host 127.0.0.1 --rest-port "$port" --grpc-host 127.0.0.1 --grpc-port "$(free_port)" --log-level warning
  wait_until listens "$port"
}
