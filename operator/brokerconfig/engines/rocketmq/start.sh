#!/bin/sh
# Starts this pod's RocketMQ broker, name server or controller on the file that brokerconfig wrote for it.
set -eu

pod=${POD_NAME:-${HOSTNAME:-$(hostname)}}
wanted=$(cd "${0%/*}" && pwd)/$pod.@SUFFIX@
secrets=${BROKERCONFIG_SECRETS:-/etc/brokerconfig-secrets}
work=${TMPDIR:-/tmp}/brokerconfig

# As process 1, a shell ignores any signal that it does not trap.
trap 'exit 143' TERM INT

# @START_CHECKS@

await() {
  what=$1
  shift
  "$@" || echo "Waiting for $what"
  until "$@"; do sleep 1; done
}
header() { sed -n "s/^# $1=//p" "$work/written"; }
setting() { sed -n "s/^$1 *= *//p" "$work/written" | tail -n 1 | tr -d '"'; }

# All but letters and digits as \u escapes, which properties and TOML read alike up to U+FFFF.
escaped() {
  od -An -v -tu1 "$1" | awk -v language="$language" '
    function put(c) {
      if ((c > 47 && c < 58) || (c > 64 && c < 91) || (c > 96 && c < 123)) printf "%c", c
      else if (c < 65536) printf "\\u%04X", c
      else if (language == "rust") printf "\\U%08X", c
      else printf "\\u%04X\\u%04X", 55232 + int(c / 1024), 56320 + c % 1024
    }
    {
      for (i = 1; i <= NF; i++) {
        if ($i < 128) put($i + 0)
        else if ($i < 192) { point = point * 64 + $i % 64; if (--left == 0) put(point) }
        else { left = $i < 224 ? 1 : $i < 240 ? 2 : 3; point = $i % (left == 1 ? 32 : left == 2 ? 16 : 8) }
      }
    }'
}

fill_in() {
  while IFS= read -r line; do
    case $line in *'${brokerconfig:'*'}'*)
      require_programs od awk
      rest=${line#*'${brokerconfig:'}
      # The Secret is another volume, and may arrive later than the file that refers to it.
      await "$secrets/${rest%%\}*}. Is the pool's Secret mounted?" test -f "$secrets/${rest%%\}*}" >&2
      line=${line%%'${brokerconfig:'*}$(escaped "$secrets/${rest%%\}*}")${rest#*\}}
    esac
    printf '%s\n' "$line"
  done
}

# The kubelet lists the pod's primary address first. Probes, peers and the operator all dial that one.
is_on_ipv6() {
  case ${POD_IP:-$(sed -n "/[[:space:]]$pod\$/{p;q;}" /etc/hosts)} in *:*) ;; *) return 1 ;; esac
}

# Rust listens on IPv4 alone by default. The operator cannot write "::" for everybody, since a node may
# have no IPv6. An address that the file has is kept.
with_ipv6_listeners() {
  if [ "$language" != rust ] || ! is_on_ipv6; then
    cat
  elif [ "$1" = nameserver ]; then
    [ -n "$(setting bindAddress)" ] || echo 'bindAddress = "::"'
    cat
  else
    table='\[broker\.brokerServerConfig\]' clients='' slaves=''
    [ -n "$(setting bindAddress)" ] || clients='\nbindAddress = "::"'
    [ -n "$(setting haListenAddress)" ] || slaves='\nhaListenAddress = "::"'
    {
      cat
      [ -n "$(sed -n "/^$table\$/p" "$work/written")" ] || echo '[broker.brokerServerConfig]'
    } | sed -e "s/^$table\$/&$clients/" -e "s/^\[store\]\$/&$slaves/"
  fi
}

listens() {
  timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/$1"' "$(echo "${1%:*}" | tr -d '[]')" "${1##*:}" 2>/dev/null
}
any_listens() (
  IFS=';'
  set -f
  for address in $1; do ! listens "${address# }" || exit 0; done
  exit 1
)
# Several times, since each replica of the cluster's DNS has its own cache, and Java may ask any of them.
resolves() {
  for _ in 1 2 3 4 5 6 7 8 9 10; do getent hosts "$1" >/dev/null || return 1; done
}

await_own_name() {
  case $1 in
  "$pod".*.svc | "$pod".*.svc.*) advice="Does its Service publish unready addresses?" ;;
  *:*) return 0 ;;
  *[!0-9.]*) advice="Add it to DNS, or correct brokerIP1." ;;
  *) return 0 ;;
  esac
  ! has getent || await "its own name, $1. $advice" resolves "$1"
}

require_jars() {
  set -- "$ROCKETMQ_HOME"/lib/*.jar
  [ ! -r "$1" ] || return 0
  closed=$(existing_parent "$ROCKETMQ_HOME/lib")
  [ ! -e "$1" ] || closed=$1
  if [ -r "$closed" ] && [ -x "$closed" ]; then
    cannot_start "the image has no RocketMQ jars in \$ROCKETMQ_HOME/lib;" \
      "set the container's image to Apache's, or its variable ROCKETMQ_HOME to where RocketMQ is"
  fi
  cannot_start "its user cannot read $closed, which holds RocketMQ's jars;" \
    "add the group $(stat -c %g "$closed") to the pod's securityContext.supplementalGroups"
}

# @AWAIT_VOLUME@

# Not through Apache's scripts, which pass on no signal, and log to files that nobody would see.
run_java() {
  cat >"$work/logback.xml" <<EOF
<configuration>
  <appender name="out" class="org.apache.rocketmq.logging.ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d{ISO8601} %p %c: %m%n</pattern></encoder>
  </appender>
  <root level="${ROCKETMQ_LOG_LEVEL:-WARN}"><appender-ref ref="out"/></root>
</configuration>
EOF
  # Java unpacks native libraries there at each start, and a crash leaves them behind.
  mkdir -p "$work/tmp"
  # The JDK's java.security sets this property, which would beat the flag below.
  echo 'networkaddress.cache.negative.ttl=' >"$work/brokerconfig.security"
  set -f
  # A peer that restarts comes back on another address, so names must not be cached for long.
  exec java -XX:+IgnoreUnrecognizedVMOptions \
    --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/sun.nio.ch=ALL-UNNAMED \
    --add-opens=java.base/java.nio=ALL-UNNAMED --add-opens=java.base/jdk.internal.ref=ALL-UNNAMED \
    -Dsun.net.inetaddr.ttl=2 -Dsun.net.inetaddr.negative.ttl=0 \
    -Djava.security.properties="$work/brokerconfig.security" \
    -Duser.home="$work" -Djava.io.tmpdir="$work/tmp" \
    -Drmq.logback.configurationFile="$work/logback.xml" ${JAVA_OPT_EXT:-} \
    -cp "$ROCKETMQ_HOME/conf:$ROCKETMQ_HOME/lib/*" "$@"
}

run_name_server() {
  [ "$language" = rust ] || run_java org.apache.rocketmq.namesrv.NamesrvStartup -c "$1"
  exec rocketmq-namesrv-rust -c "$1"
}

keep_own_name_server() {
  unset ROCKETMQ_HEALTH_BIND_ADDR
  work=$work/name-server
  mkdir "$work"
  printf '%s\n' "listenPort = $1" >"$work/written"
  with_ipv6_listeners nameserver <"$work/written" >"$work/file.@SUFFIX@"
  while :; do (run_name_server "$work/file.@SUFFIX@") || sleep 1; done
}

require_programs cat chmod mkdir rm sed sleep tail tr
require_writable "$work"
await "$wanted. The status of the BrokerCluster says why it is not there yet." test -f "$wanted"

# A copy, since the mount may change meanwhile. It is read-only, or Java would save each update into it.
[ ! -d "$work" ] || chmod -R u+w "$work"
rm -rf "$work"
mkdir -p "$work/filled"
cat "$wanted" >"$work/written"
start=$(header start)
language=${start%-*}
file=$work/filled/${wanted##*/}
with_ipv6_listeners "${start#*-}" <"$work/written" >"$work/unfilled"
(umask 277 && fill_in <"$work/unfilled" >"$file")
chmod 500 "$work/filled"

export ROCKETMQ_HOME="${ROCKETMQ_HOME:-$work}"
case $start in
rust-broker) require_programs rocketmq-broker-rust ;;
rust-nameserver) require_programs rocketmq-namesrv-rust ;;
*)
  require_programs java
  require_jars
  ;;
esac

# A relative path is then on the volume.
[ ! -d /var/lib/rocketmq ] || cd /var/lib/rocketmq

store=$(setting storePathRootDir)$(setting controllerStorePath)
if [ -n "$store" ]; then
  require_writable "$store"
  await_volume "$store"
fi

case $start in
*-nameserver) run_name_server "$file" ;;
*-controller)
  own=$(setting controllerDLegerPeers | tr ';' '\n' | sed -n "s/^$(setting controllerDLegerSelfId)-\(.*\):.*/\1/p")
  await_own_name "$own"
  echo "Starting the controller"
  run_java org.apache.rocketmq.controller.ControllerStartup -c "$file"
  ;;
esac

port=$(header own-name-server) advice=''
if [ -n "$port" ] && [ "$language" = rust ] && ! has rocketmq-namesrv-rust; then
  # Another container of the pod may have one.
  advice=". The image has no rocketmq-namesrv-rust; add a pool with the role nameserver."
elif [ -n "$port" ] && ! listens "127.0.0.1:$port"; then
  keep_own_name_server "$port" &
fi

if [ "$language" = rust ]; then
  # Without one it would exit as it does for a bad file.
  servers=${NAMESRV_ADDR:-$(setting namesrvAddr)}
  ! has bash || ! has timeout || await "a name server, at $servers$advice" any_listens "$servers"
else
  # It would start, and then fail every send.
  await_own_name "$(setting brokerIP1)"
fi

if [ -f "$(setting storePathRootDir)/abort" ]; then
  echo "Starting the broker, which has to recover its store"
else
  echo "Starting the broker"
fi
[ "$language" = rust ] || run_java org.apache.rocketmq.broker.BrokerStartup -c "$file"
exec rocketmq-broker-rust -c "$file"
