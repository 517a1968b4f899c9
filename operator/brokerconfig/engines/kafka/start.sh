#!/bin/sh
# Starts this pod's Kafka node on the file that brokerconfig wrote for it.
set -eu

bin=${KAFKA_HOME:-/opt/kafka}/bin
wanted=${0%/*}/${POD_NAME:-${HOSTNAME:-$(hostname)}}.properties
file=${TMPDIR:-/tmp}/brokerconfig.properties

# As process 1, a shell ignores any signal that it does not trap.
trap 'exit 143' TERM INT
[ -f "$wanted" ] || echo "Waiting for $wanted. The status of the BrokerCluster says why it is not there yet."
until [ -f "$wanted" ]; do sleep 1; done

# A copy, since the mount may change between the formatting and the start.
cat "$wanted" >"$file"

# The Secret is another volume, and may arrive later than the file that refers to it.
for secret in $(sed -n 's/^[^=]*=${brokerconfig:\([^:]*\):\([0-9a-f]*\)}$/\1\/\2/p' "$file"); do
  [ -f "$secret" ] || echo "Waiting for $secret. Is the pool's Secret mounted?"
  until [ -f "$secret" ]; do sleep 1; done
done

setting() { sed -n "s/^$1=//p" "$file"; }

unformatted() (
  IFS=,
  set -f
  for directory in $(setting 'log\.dirs') $(setting 'metadata\.log\.dir'); do
    [ -f "$directory/meta.properties" ] || exit 0
  done
  exit 1
)

if unformatted; then
  set -- --ignore-formatted --config "$file" --cluster-id "$(setting '# cluster-id')"
  # Without static voters the quorum exists already, and this node only joins it.
  [ -n "$(setting 'controller\.quorum\.voters')" ] || set -- "$@" --no-initial-controllers
  "$bin/kafka-storage.sh" format "$@"
fi

exec "$bin/kafka-server-start.sh" "$file"
