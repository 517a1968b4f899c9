# Waits while the operator holds all nodes, or until it permits a start on this empty directory. Empty
# voters that started by themselves could found a second quorum. The file may change meanwhile, so after a
# wait the script begins again.
await_volume() {
  token=${BROKERCONFIG_VOLUME_TOKEN:-$(cat /proc/sys/kernel/random/uuid)}
  empty=$token
  for entry in "$1"/*; do
    [ "${entry##*/}" = lost+found ] || [ ! -e "$entry" ] || empty=''
  done
  may_start && return
  echo "Waiting for the operator to check this volume: cluster= voters=unknown empty=$empty"
  until may_start; do sleep 1; done
  echo "Starting"
  BROKERCONFIG_VOLUME_TOKEN=$token exec sh "${wanted%/*}/start.sh"
}

may_start() {
  permits=$(cat "${wanted%/*}/start-permits" 2>/dev/null) || true
  [ "$permits" != hold ] || return 1
  [ -z "$empty" ] || [ -n "$(echo "$permits" | sed -n "/^format $pod $token\$/p")" ]
}
