#!/bin/sh
# Starts this pod's RocketMQ broker, name server or controller on the file that brokerconfig wrote for it.
set -eu

pod=${POD_NAME:-${HOSTNAME:-$(hostname)}}
wanted=$(cd "${0%/*}" && pwd)/$pod.@SUFFIX@
secrets=${BROKERCONFIG_SECRETS:-/etc/brokerconfig-secrets}
work=${TMPDIR:-/tmp}/brokerconfig

# As process 1, a shell ignores any signal that it does not trap.
trap 'exit 143' TERM INT

await() {
  what=$1
  shift
  "$@" || echo "Waiting for $what"
  until "$@"; do sleep 1; done
}
has() { command -v "$1" >/dev/null; }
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
      rest=${line#*'${brokerconfig:'}
      # The Secret is another volume, and may arrive later than the file that refers to it.
      await "$secrets/${rest%%\}*}. Is the pool's Secret mounted?" test -f "$secrets/${rest%%\}*}" >&2
      line=${line%%'${brokerconfig:'*}$(escaped "$secrets/${rest%%\}*}")${rest#*\}}
    esac
    printf '%s\n' "$line"
  done
}

listens() { timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/$1"' "${1%:*}" "${1##*:}" 2>/dev/null; }
any_listens() (
  IFS=';'
  set -f
  for address in $1; do ! listens "${address# }" || exit 0; done
  exit 1
)
resolves() { getent hosts "$1" >/dev/null; }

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
  set -f
  # A peer that restarts comes back on another address, so names must not be cached for long.
  exec java -XX:+IgnoreUnrecognizedVMOptions \
    --add-opens=java.base/java.lang=ALL-UNNAMED --add-opens=java.base/sun.nio.ch=ALL-UNNAMED \
    --add-opens=java.base/java.nio=ALL-UNNAMED --add-opens=java.base/jdk.internal.ref=ALL-UNNAMED \
    -Dsun.net.inetaddr.ttl=2 -Dsun.net.inetaddr.negative.ttl=0 -Duser.home="$work" \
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
  echo "listenPort = $1" >"$work/file.@SUFFIX@"
  while :; do (run_name_server "$work/file.@SUFFIX@") || sleep 1; done
}

await "$wanted. The status of the BrokerCluster says why it is not there yet." test -f "$wanted"

# A copy, since the mount may change meanwhile. It is read-only, or Java would save each update into it.
[ ! -d "$work" ] || chmod -R u+w "$work"
rm -rf "$work"
mkdir -p "$work/filled"
cat "$wanted" >"$work/written"
start=$(header start)
language=${start%-*}
file=$work/filled/${wanted##*/}
(umask 277 && fill_in <"$work/written" >"$file")
chmod 500 "$work/filled"

export ROCKETMQ_HOME="${ROCKETMQ_HOME:-$work}"
# A relative path is then on the volume.
[ ! -d /var/lib/rocketmq ] || cd /var/lib/rocketmq

store=$(setting storePathRootDir)$(setting controllerStorePath)
[ -z "$store" ] || await_volume "$store"

case $start in
*-nameserver) run_name_server "$file" ;;
*-controller)
  own=$(setting controllerDLegerPeers | tr ';' '\n' | sed -n "s/^$(setting controllerDLegerSelfId)-\(.*\):.*/\1/p")
  ! has getent || await "its own name, $own. Does its Service publish unready addresses?" resolves "$own"
  echo "Starting the controller"
  run_java org.apache.rocketmq.controller.ControllerStartup -c "$file"
  ;;
esac

port=$(header own-name-server)
if [ -n "$port" ] && ! listens "127.0.0.1:$port"; then keep_own_name_server "$port" & fi

if [ "$language" = rust ]; then
  # Without one it would exit as it does for a bad file.
  servers=${NAMESRV_ADDR:-$(setting namesrvAddr)}
  ! has bash || ! has timeout || await "a name server, at $servers" any_listens "$servers"
else
  # It would start, and then fail every send.
  own=$(setting brokerIP1)
  case $own in "$pod".*)
    ! has getent || await "its own name, $own. Does its Service publish unready addresses?" resolves "$own"
  esac
fi

if [ -f "$(setting storePathRootDir)/abort" ]; then
  echo "Starting the broker, which has to recover its store"
else
  echo "Starting the broker"
fi
[ "$language" = rust ] || run_java org.apache.rocketmq.broker.BrokerStartup -c "$file"
exec rocketmq-broker-rust -c "$file"
