#!/bin/sh
# Runs a class of Kafka's, tuned to start quickly on few cores and not for throughput.
: "${KAFKA_HEAP_OPTS:=-Xmx256m}"
: "${KAFKA_JVM_PERFORMANCE_OPTS:=-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData}"
: "${KAFKA_LOG4J_OPTS:=-Dlog4j2.configurationFile=/opt/kafka/config/log4j2.properties}"

# A restarted pod has a new address, and the JVM would go on using the old one for 30 s.
dns="-Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=0"

# The archive holds only for jars in the order in which it was made, and Java's own wildcard keeps none.
jars=
for jar in /opt/kafka/libs/*.jar; do jars=$jars${jars:+:}$jar; done
archive=/opt/kafka/classes.jsa
case ${KAFKA_OPTS:-} in *DumpLoadedClassList*) archive=$JAVA_HOME/lib/server/classes.jsa ;; esac

exec java -XX:SharedArchiveFile="$archive" $KAFKA_HEAP_OPTS $KAFKA_JVM_PERFORMANCE_OPTS $KAFKA_LOG4J_OPTS \
  $dns $KAFKA_OPTS -cp "$jars${CLASSPATH:+:$CLASSPATH}" "$@"
