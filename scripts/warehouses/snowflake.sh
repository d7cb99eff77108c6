#!/usr/bin/env bash
# fakesnow, an emulator of Snowflake, for `with`. Exports FAKESNOW_PORT, and SILTSTONE_SNOWFLAKE_DRIVER: the real driver.
# shellcheck disable=SC2154,SC2034 # `with` sets cache, and reads isolated.

# Left to itself, the driver asks every cloud's metadata service where it is running.
isolated=true
export SNOWFLAKE_DISABLE_PLATFORM_DETECTION=true AWS_EC2_METADATA_DISABLED=true

install_server() {
  install_python 'fakesnow[server]==0.12.1' 'snowflake-connector-python<5' adbc-driver-snowflake==1.11.0
}

start_server() {
  FAKESNOW_PORT=$(free_port)
  SILTSTONE_SNOWFLAKE_DRIVER=$(echo "$cache"/snowflake/lib/*/site-packages/adbc_driver_snowflake/libadbc_driver_snowflake.so)
  export FAKESNOW_PORT SILTSTONE_SNOWFLAKE_DRIVER
  serve "$cache/snowflake/bin/fakesnow" --server --host 127.0.0.1 --port "$FAKESNOW_PORT"
  wait_until listens "$FAKESNOW_PORT"
}
