#!/bin/sh
# Starts this pod's Kafka node on the file that brokerconfig wrote for it.
set -eu

pod=${POD_NAME:-${HOSTNAME:-$(hostname)}}
wanted=${0%/*}/$pod.properties
work=${TMPDIR:-/tmp}
file=$work/brokerconfig.properties
# In a dynamic quorum: who last started on the volume, and with which voters. Kafka has that only in its log.
note=brokerconfig.quorum

# @START_CHECKS@

# @DNS@

# @RELEASE@

# Apache's image has Kafka's commands in /opt/kafka, Bitnami's on the PATH, and Confluent's there without .sh.
find_command() {
  directory=${KAFKA_HOME:-/opt/kafka}/bin
  set -- "$1" "$directory/$1.sh" "$directory/$1"
  [ -n "${KAFKA_HOME:-}" ] || set -- "$@" "$(command -v "$1.sh")" "$(command -v "$1")"
  name=$1
  shift
  for candidate; do
    if [ -f "$candidate" ] && [ -x "$candidate" ]; then echo "$candidate" && return; fi
  done
  [ -n "${KAFKA_HOME:-}" ] || directory="$directory or on the PATH"
  cannot_start "the image has no $name.sh in $directory that this user can run;" \
    "set the variable KAFKA_HOME to the directory that has Kafka's bin, or use an image such as apache/kafka"
}

# Sets $storage and $server to Kafka's commands.
check_image() {
  require_programs cat grep head mkdir od sed sleep tr
  server=$(find_command kafka-server-start)
  storage=$(find_command kafka-storage)
  interpreter=$(sed -n '1{s/^#! *[^ ]*\/env  */#!/;s/^#! *\([^ ]*\).*/\1/p;}' "$server")
  require_programs "${interpreter:-sh}"
  java=${JAVA_HOME:+$JAVA_HOME/bin/}java
  has "$java" ||
    cannot_start "the image has no $java; set the variable JAVA_HOME to the directory of a Java runtime"
  require_writable "$work"
  mkdir -p "$work"
}

# Kafka's own configuration writes files that nothing deletes, and keeps several loggers off the console.
log_to_console() {
  # The loggers that have no level follow the root. They are named so that a level can be set on them.
  cat >"$work/brokerconfig-log4j2.properties" <<'END'
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d] %p %m (%c)%n
rootLogger.level = INFO
rootLogger.appenderRef.console.ref = console
logger.core.name = kafka
logger.apache.name = org.apache.kafka
logger.controller.name = org.apache.kafka.controller
logger.states.name = state.change.logger
logger.authorizer.name = kafka.authorizer.logger
logger.requests.name = kafka.request.logger
logger.requests.level = WARN
logger.channel.name = kafka.network.RequestChannel$
logger.channel.level = WARN
END
  export KAFKA_LOG4J_OPTS="-Dlog4j2.configurationFile=$work/brokerconfig-log4j2.properties"
  # Kafka's script makes this directory in any case, and the image's own may be read-only.
  [ -n "${KAFKA_GC_LOG_OPTS:-}" ] || export LOG_DIR="${LOG_DIR:-$work/logs}"
}

# A restarted peer has a new address. The JVM would keep the old one for 30 s, and a failed lookup for 10 s.
shorten_dns_cache() {
  # The JDK's java.security sets this property, which would beat the flag.
  echo 'networkaddress.cache.negative.ttl=' >"$work/brokerconfig.security"
  flags="-Djava.security.properties=$work/brokerconfig.security"
  flags="$flags -Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=1"
  # The JVM reads this variable before any other flags, so each setting of the user's own wins.
  export JAVA_TOOL_OPTIONS="$flags${JAVA_TOOL_OPTIONS:+ $JAVA_TOOL_OPTIONS}"
}

setting() { sed -n "s/^$1=//p" "$file"; }

# One a line, beginning with the directory of the metadata log.
directories() { { setting 'metadata\.log\.dir' && setting 'log\.dirs'; } | tr , '\n'; }

# A static quorum's voters are in the state that every node keeps of the last election.
voters() {
  state=$1/__cluster_metadata-0/quorum-state
  if [ -s "$1/$note" ] || grep -qs '"data_version": *1' "$state"; then return; fi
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
  [ ! -s "$metadata/$note" ] || awaited="$awaited $(head -n 1 "$metadata/$note")"

  [ "$permits" != hold ] || return 0
  [ -z "$cluster" ] || [ "$cluster" = "$(setting '# cluster-id')" ] || return 0
  # Empty voters that started by themselves could elect each other, and so found a second quorum.
  [ -z "$empty" ] || echo "$permits" | grep -qxF "format $pod $token" || return 0
  awaited=''
}

# An option of the permit for this run.
option() { echo "$permits" | sed -n "s/^$1 $pod $token //p"; }

has_unformatted_directory() {
  directories | while read -r directory; do
    [ -f "$directory/meta.properties" ] || echo "$directory"
  done | grep -q .
}

# As process 1, a shell ignores any signal that it does not trap.
trap 'exit 143' TERM INT
check_image
token=$(od -An -N8 -tx1 /dev/urandom | tr -d ' \n')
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
check_release

# The Secret is another volume, and may arrive later than the file that refers to it.
for secret in $(sed -n 's/^[^=]*=${brokerconfig:\([^:]*\):\([0-9a-f]*\)}$/\1\/\2/p' "$file"); do
  [ -f "$secret" ] || echo "Waiting for $secret. Is the pool's Secret mounted?"
  until [ -f "$secret" ]; do sleep 1; done
done

# The operator gives the lost volume's directory id, and so its vote, only after a lost majority.
if [ -n "$empty" ] && [ -n "$(option directory)" ]; then
  mkdir -p "$metadata"
  printf 'version=1\ncluster.id=%s\nnode.id=%s\ndirectory.id=%s\n' \
    "$(setting '# cluster-id')" "$(setting 'node\.id')" "$(option directory)" >"$metadata/meta.properties"
fi

if has_unformatted_directory; then
  set -- --ignore-formatted --config "$file" --cluster-id "$(setting '# cluster-id')"
  if [ -n "$(option founders)" ]; then
    domain=$(domain_to_add '' 2>/dev/null)
    set -- "$@" --initial-controllers "$(option founders | sed "s/\.svc:/.svc${domain:+.$domain}:/g")"
  elif [ -z "$(setting 'controller\.quorum\.voters')" ]; then
    # With no voters on its volume, a node cannot stand for election. It can only join.
    set -- "$@" --no-initial-controllers
  fi
  "$storage" format "$@" $(first_levels)
fi

if [ -z "$(setting 'controller\.quorum\.voters')" ]; then
  servers=$(setting 'controller\.quorum\.bootstrap\.servers' | tr -cd 'A-Za-z0-9_.:,-')
  # On a full disk, Kafka's own error is the one to show.
  echo "pod=$pod servers=$servers" 2>/dev/null >"$metadata/$note" || true
fi

[ -n "${KAFKA_LOG4J_OPTS:-}" ] || log_to_console
# Unless this is set, Kafka's script keeps up to 1 GB of GC logs in files.
export KAFKA_GC_LOG_OPTS="${KAFKA_GC_LOG_OPTS:--Xlog:gc=warning}"
shorten_dns_cache
tell_lookup_ttl
complete_names ''
await_dns_caches
# Kafka's tools read KAFKA_OPTS too, so a Java agent that opens a port needs a variable of its own.
[ -z "${KAFKA_SERVER_OPTS:-}" ] || export KAFKA_OPTS="${KAFKA_OPTS:+$KAFKA_OPTS }$KAFKA_SERVER_OPTS"
exec "$server" "$file"
