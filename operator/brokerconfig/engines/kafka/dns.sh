# Adds a key to the copy of the file. Kafka tells the operator the name of a key that it does not know.
tell() { echo "brokerconfig.dns.$1=1" >>"$file"; }

# How long this JVM will keep a peer's address, unless a security file decides that.
tell_lookup_ttl() {
  flags="$JAVA_TOOL_OPTIONS ${JDK_JAVA_OPTIONS:-} ${KAFKA_HEAP_OPTS:-} ${KAFKA_JVM_PERFORMANCE_OPTS:-}"
  flags="$flags ${KAFKA_JMX_OPTS:-} ${KAFKA_OPTS:-} ${_JAVA_OPTIONS:-}"
  case $flags in *java.security.properties*java.security.properties*) return ;; esac
  ! grep -qs '^networkaddress\.cache\.ttl' "${JAVA_HOME:-}/conf/security/java.security" || return 0
  ttl=${flags##*-Dsun.net.inetaddr.ttl=}
  tell "ttl.${ttl%%[[:space:]]*}"
}

# A new pod has a new address. A container that restarts in its pod keeps the address, and does not wait.
await_dns_caches() {
  address=$(cat /etc/hosts 2>/dev/null) || true
  last=$(cat "$work/brokerconfig.hosts" 2>/dev/null) || true
  [ "$last" != "seen $address" ] || return 0
  seconds=$(sed -n "s/^$pod \([0-9]*\)$/\1/p" "${0%/*}/start-delays" 2>/dev/null) || true
  if [ -n "$seconds" ]; then
    # A liveness probe may end the container meanwhile. If the next began anew, Kafka would never start.
    waited=0
    case $last in [0-9]*" $address") waited=${last%% *} ;; esac
    echo "Waiting for DNS caches to forget its last address ($((seconds > waited ? seconds - waited : 0)) s)"
    while [ "$waited" -lt "$seconds" ]; do
      sleep 1
      waited=$((waited + 1))
      echo "$waited $address" >"$work/brokerconfig.hosts"
    done
    echo "Starting"
  fi
  echo "seen $address" >"$work/brokerconfig.hosts"
}

# Prints the cluster's domain if this pod cannot resolve a name that ends in .svc. Takes the root directory.
domain_to_add() {
  # The kubelet writes the pod's full name there.
  domain=$(sed -n "s/.*[[:space:]]$pod\.[^.]*\.[^.]*\.svc\.\([-a-z0-9.]*[a-z0-9]\).*/\1/p" "$1/etc/hosts" |
    head -n 1)
  ndots=$(sed -n 's/^options.*ndots:\([0-9]*\).*/\1/p' "$1/etc/resolv.conf" | head -n 1)
  if grep -Eq "^search.*[[:space:]]$domain\.?([[:space:]]|$)" "$1/etc/resolv.conf"; then
    # musl never tries the search list for a name with ndots dots, and ours have three.
    set -- "$1"/lib/ld-musl-*
    [ -e "$1" ] && [ "${ndots:-1}" -le 3 ] || return 0
  fi
  echo "$domain"
}

# Only where the short names cannot work, since a certificate may have no others.
complete_names() {
  domain=$(domain_to_add "$1" 2>/dev/null)
  [ -n "$domain" ] || return 0
  for key in advertised.listeners controller.quorum.voters controller.quorum.bootstrap.servers; do
    value=$(setting "$key")
    short=$(printf '%s\n' "$value" | tr ,@/ '\n\n\n' | sed -n 's/^\([-a-z0-9.]*\.svc\):\([0-9]*\)$/\1\/\2/p')
    [ -n "$short" ] || continue
    # The last line of a key wins.
    printf '%s\n' "$key=$value" | sed "s/\.svc:/.svc.$domain:/g" >>"$file"
    for address in $short; do tell "completed.$key/$address"; done
  done
}
