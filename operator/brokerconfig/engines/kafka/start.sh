#!/bin/sh
# Starts this pod's Kafka node on the file that brokerconfig wrote for it.
set -eu

bin=${KAFKA_HOME:-/opt/kafka}/bin
pod=${POD_NAME:-${HOSTNAME:-$(hostname)}}
wanted=${0%/*}/$pod.properties
file=${TMPDIR:-/tmp}/brokerconfig.properties
token=$(od -An -N8 -tx1 /dev/urandom | tr -d ' \n')

setting() { sed -n "s/^$1=//p" "$file"; }

# One a line, beginning with the directory of the metadata log.
directories() { { setting 'metadata\.log\.dir' && setting 'log\.dirs'; } | tr , '\n'; }

# A static quorum's voters are in the state that every node keeps of the last election.
voters() {
  state=$1/__cluster_metadata-0/quorum-state
  if grep -qs '"data_version": *1' "$state"; then return; fi
  ids=$(grep -os '"voterId": *[0-9]*' "$state" | tr -cd '0-9\n' | tr '\n' ,)
  echo "${ids:-unknown}"
}

# Sets $awaited to what must happen before Kafka may start, or to nothing.
check() {
  # The permits are read first, so that the file is at least as new as they are.
  permits=$(cat "${0%/*}/start-permits" 2>/dev/null) || true
  # A copy, since the mount may change between the formatting and the start.
  if ! cat "$wanted" >"$file" 2>/dev/null; then
    awaited="$wanted. The status of the BrokerCluster says why it is not there yet."
    return
  fi
  metadata=$(directories | head -n 1)
  cluster=$(directories | while read -r directory; do
    sed -n 's/^cluster\.id=//p' "$directory/meta.properties" 2>/dev/null || true
  done | head -n 1)
  empty=$token
  [ ! -f "$metadata/meta.properties" ] || empty=''
  awaited="the operator to check this volume: cluster=$cluster voters=$(voters "$metadata") empty=$empty"

  [ "$permits" != hold ] || return 0
  [ -z "$cluster" ] || [ "$cluster" = "$(setting '# cluster-id')" ] || return 0
  # Empty voters that started by themselves could elect each other, and so found a second quorum.
  [ -z "$empty" ] || echo "$permits" | grep -qxF "format $pod $token" || return 0
  awaited=''
}

has_unformatted_directory() {
  directories | while read -r directory; do
    [ -f "$directory/meta.properties" ] || echo "$directory"
  done | grep -q .
}

# As process 1, a shell ignores any signal that it does not trap.
trap 'exit 143' TERM INT
said=''
check
while [ -n "$awaited" ]; do
  [ "$awaited" = "$said" ] || echo "Waiting for $awaited"
  said=$awaited
  sleep 1
  check
done
# The operator takes the last line of the log for what the script is doing.
[ -z "$said" ] || echo "Starting"

# The Secret is another volume, and may arrive later than the file that refers to it.
for secret in $(sed -n 's/^[^=]*=${brokerconfig:\([^:]*\):\([0-9a-f]*\)}$/\1\/\2/p' "$file"); do
  [ -f "$secret" ] || echo "Waiting for $secret. Is the pool's Secret mounted?"
  until [ -f "$secret" ]; do sleep 1; done
done

if has_unformatted_directory; then
  set -- --ignore-formatted --config "$file" --cluster-id "$(setting '# cluster-id')"
  # Without static voters the quorum exists already, and this node only joins it.
  [ -n "$(setting 'controller\.quorum\.voters')" ] || set -- "$@" --no-initial-controllers
  "$bin/kafka-storage.sh" format "$@"
fi

exec "$bin/kafka-server-start.sh" "$file"
