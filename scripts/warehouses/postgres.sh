#!/usr/bin/env bash
# PostgreSQL, for `with`. Exports PGHOST, PGPORT and PGUSER (a superuser with no password), and POSTGRES_CERTIFICATES:
# a folder with ca.crt, which signed the server's certificate for `localhost`, and client.crt and client.key.
# shellcheck disable=SC2154,SC2034 # `with` sets cache and data, and reads stop_signal.

find_postgres() {
  local folder
  for folder in /usr/lib/postgresql/*/bin "$cache/postgres/bin" "$(pg_config --bindir 2>/dev/null)"; do
    [[ -x $folder/initdb ]] && bin=$folder && return
  done
}

install_server() {
  find_postgres && return
  if ((EUID == 0)); then
    apt-get update -qq && apt-get install -y -qq postgresql
  else
    micromamba create -q -y -p "$cache/postgres" -c conda-forge postgresql
  fi
  find_postgres || fail "install PostgreSQL 15 or later"
}

start_server() {
  export PGHOST=127.0.0.1 PGUSER=postgres POSTGRES_CERTIFICATES=$data PATH=$bin:$PATH
  PGPORT=$(free_port)
  export PGPORT

  certify "$data/server" localhost subjectAltName=DNS:localhost
  certify "$data/client" by_certificate
  cat >"$data/hba.conf" <<'RULES'
host      all postgres       127.0.0.1/32 trust
hostssl   all by_certificate 127.0.0.1/32 cert
hostnossl all tls_only       127.0.0.1/32 reject
hostssl   all never_tls      127.0.0.1/32 reject
host      all all            127.0.0.1/32 scram-sha-256
RULES

  # The server refuses to run as root.
  local owner=(env -C "$data")
  if ((EUID == 0)); then
    chown -R postgres "$data"
    owner+=(setpriv --reuid postgres --regid postgres --init-groups)
  fi
  "${owner[@]}" "$bin/initdb" --no-sync --username postgres --encoding UTF8 --locale C --auth reject cluster >/dev/null
  # TERM would wait for every client to leave.
  stop_signal=INT
  serve "${owner[@]}" "$bin/postgres" -D cluster -h "$PGHOST" -p "$PGPORT" -k "$data" -c hba_file="$data/hba.conf" \
    -c fsync=off -c timezone=UTC -c max_connections=200 \
    -c ssl=on -c ssl_cert_file="$data/server.crt" -c ssl_key_file="$data/server.key" -c ssl_ca_file="$data/ca.crt"
  wait_until "$bin/pg_isready"
}
