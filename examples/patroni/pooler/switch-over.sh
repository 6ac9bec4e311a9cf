#!/bin/sh
# Moves Patroni's leader while PgBouncer queues its clients. The set provides the REPLICA_ and CANDIDATE_ variables.
# The timeouts add up to less than workload.exec.timeoutSeconds, so that PgBouncer is resumed after any failure.
set -eu
export PGHOST="$POOLER_ADDRESS" PGUSER=postgres PGCONNECT_TIMEOUT=2

trap 'psql -X -p 6432 -d pgbouncer -c RESUME' EXIT
trap 'exit 1' HUP INT TERM
timeout 5 psql -X -p 6432 -d pgbouncer -c PAUSE

# Through standard input, because other users can read a process's arguments.
echo "Authorization: Basic $(printf 'patroni:%s' "$PATRONI_PASSWORD" | base64 | tr -d '\n')" |
  curl --silent --show-error --fail-with-body --max-time 10 --header @- "http://$REPLICA_ADDRESS:8008/switchover" \
    --data "{\"leader\": \"$REPLICA_NAME\", \"candidate\": \"$CANDIDATE_NAME\"}"

# Until HAProxy forwards to a server that accepts writes.
timeout 10 sh -c 'until psql -X -c "" "port=5000 target_session_attrs=read-write" 2>/dev/null; do sleep 0.1; done'
