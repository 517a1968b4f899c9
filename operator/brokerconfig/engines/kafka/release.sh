levels() { sed -n "s/^$1 //p" "${0%/*}/feature-levels" 2>/dev/null || true; }

# The image's major and minor version, as its jars tell. Confluent Platform 8.0 has Kafka 4.0.
image_release() {
  for jar in "${server%/*}"/../libs/kafka-server-common-*.jar \
    "${server%/*}"/../share/java/kafka/kafka-server-common-*.jar; do
    set -- $(echo "$jar" | sed -n 's/.*kafka-server-common-\([1-9][0-9]*\)\.\([0-9][0-9]*\)\..*jar$/\1 \2/p')
    [ $# = 2 ] || continue
    case $jar in *-ccs.jar | *-ce.jar) set -- $(($1 - 4)) "$2" ;; esac
    echo "$1 $2" && return
  done
}

# Kafka would open its volume, and only then fail on a record that it cannot read.
check_release() {
  set -- $(image_release) $(levels oldest | tr . ' ')
  [ $# = 4 ] || return 0
  [ "$1" -gt "$3" ] || { [ "$1" = "$3" ] && [ "$2" -ge "$4" ]; } ||
    cannot_start "the image has Kafka $1.$2, which cannot run on $(levels because);" \
      "use an image of Kafka $3.$4 or later"
}

# The flags that begin a new cluster on the levels in its spec. The kind of quorum decides kraft.version.
first_levels() { levels first | sed '/^kraft\.version=/d; s/^/--feature=/'; }
