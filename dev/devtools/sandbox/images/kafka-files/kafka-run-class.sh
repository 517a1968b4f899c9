#!/bin/sh
# Runs a class of Kafka's, tuned to start quickly on few cores and not for throughput.
: "${KAFKA_HEAP_OPTS:=-Xmx256m}"
: "${KAFKA_JVM_PERFORMANCE_OPTS:=-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData}"
: "${KAFKA_LOG4J_OPTS:=-Dlog4j2.configurationFile=/opt/kafka/config/log4j2.properties}"

# A restarted pod has a new address, and the JVM would go on using the old one for 30 s.
dns="-Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=0"

exec java $KAFKA_HEAP_OPTS $KAFKA_JVM_PERFORMANCE_OPTS $KAFKA_LOG4J_OPTS $dns $KAFKA_OPTS \
  -cp "/opt/kafka/libs/*${CLASSPATH:+:$CLASSPATH}" "$@"
