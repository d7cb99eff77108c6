#!/usr/bin/env bash
# A Trino coordinator and one worker with the Iceberg catalog `lake`, for `with`. Exports TRINO_PORT (HTTP, no
# authentication), TRINO_TLS_PORT, TRINO_CA (which signed the certificate for `localhost`), and TRINO_PASSWORD and
# TRINO_JWT, which both prove the user `analyst`. The user `reader` may only read.
# shellcheck disable=SC2154 # `with` sets cache and data.

trino=$cache/trino-434

install_server() {
  [[ -e $trino/.installed ]] && return
  command -v micromamba >/dev/null || fail "Trino comes from conda-forge: install micromamba"
  micromamba create -q -y -p "$trino" -c conda-forge trino-server=434
  touch "$trino/.installed"
}

base64url() { openssl base64 -A | tr '+/' '-_' | tr -d =; }

write_credentials() {
  certify "$data/server" localhost subjectAltName=DNS:localhost
  cat "$data/server.key" "$data/server.crt" >"$data/server.pem"

  TRINO_PASSWORD=$(openssl rand -hex 12)
  python3 -c 'import hashlib, sys; print("analyst:1000:00:" + hashlib.pbkdf2_hmac("sha1", sys.argv[1].encode(), b"\0", 1000).hex())' \
    "$TRINO_PASSWORD" >"$data/passwords"
  printf 'password-authenticator.name=file\nfile.password-file=%s\n' "$data/passwords" \
    >"$data/coordinator/etc/password-authenticator.properties"

  openssl pkey -in "$data/server.key" -pubout -out "$data/jwt.pem"
  local claims
  claims=$(printf '{"alg":"RS256"}' | base64url).$(printf '{"sub":"analyst"}' | base64url)
  TRINO_JWT=$claims.$(printf %s "$claims" | openssl dgst -sha256 -sign "$data/server.key" | base64url)

  echo '{"catalogs": [{"user": "reader", "allow": "read-only"}, {"allow": "all"}]}' >"$data/rules.json"
  printf 'access-control.name=file\nsecurity.config-file=%s\n' "$data/rules.json" \
    >"$data/coordinator/etc/access-control.properties"
}

# start_node NAME PORT: the node's own settings come from standard input.
start_node() {
  local node=$data/$1
  mkdir -p "$node/etc/catalog"
  cat >"$node/etc/catalog/lake.properties" <<SETTINGS
connector.name=iceberg
iceberg.catalog.type=TESTING_FILE_METASTORE
iceberg.extended-statistics.enabled=false
hive.metastore.catalog.dir=file://$data/lake
SETTINGS
  cat - /dev/fd/3 >"$node/etc/config.properties" 3<<SETTINGS
node.environment=test
node.id=$1
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port=$2
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:$TRINO_PORT
task.concurrency=1
plugin.dir=$data/plugins
internal-communication.shared-secret=$TRINO_PASSWORD
SETTINGS
  # The first compiler tier and the serial collector start soonest on a small machine.
  serve env -C "$node" "$trino/bin/java" -Xmx2G -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256M \
    -Djdk.attach.allowAttachSelf=true -Duser.timezone=UTC -Dconfig=etc/config.properties \
    -cp "$trino/opt/trino-server/lib/*" io.trino.server.TrinoServer
}

is_ready() {
  curl -sf "http://127.0.0.1:$1/v1/info" | grep -q '"starting":false'
}

start_server() {
  local worker_port
  TRINO_PORT=$(free_port) TRINO_TLS_PORT=$(free_port) worker_port=$(free_port)
  export TRINO_PORT TRINO_TLS_PORT TRINO_PASSWORD TRINO_JWT TRINO_CA=$data/ca.crt

  mkdir -p "$data"/{coordinator/etc,lake,plugins}
  ln -s "$trino"/opt/trino-server/plugin/{iceberg,password-authenticators} "$data/plugins"
  write_credentials
  start_node coordinator "$TRINO_PORT" <<SETTINGS
coordinator=true
node-scheduler.include-coordinator=false
query.max-history=20
query.min-expire-age=30s
http-server.https.enabled=true
http-server.https.port=$TRINO_TLS_PORT
http-server.https.keystore.path=$data/server.pem
http-server.authentication.type=PASSWORD,JWT
http-server.authentication.jwt.key-file=$data/jwt.pem
http-server.authentication.allow-insecure-over-http=true
SETTINGS
  wait_until is_ready "$TRINO_PORT"
  start_node worker "$worker_port" <<<coordinator=false
  wait_until is_ready "$worker_port"
}
