#!/bin/sh
# Runs a class of Kafka's, tuned to start quickly on few cores and not for throughput.
: "${KAFKA_HEAP_OPTS:=-Xmx256m}"
: "${KAFKA_JVM_PERFORMANCE_OPTS:=-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData}"
: "${LOG_DIR:=@LOGS@}"

if [ -n "$KAFKA_LOG4J_OPTS" ]; then
  mkdir -p "$LOG_DIR"
else
  KAFKA_LOG4J_OPTS=-Dlog4j2.configurationFile=@CONFIG@/tools-log4j2.properties
fi

# As in Kafka's own script. The JVM does not start if it cannot write this file.
if [ "${1:-}" = -loggc ]; then
  shift
  : "${KAFKA_GC_LOG_OPTS:=-Xlog:gc*:file=$LOG_DIR/kafkaServer-gc.log:time,tags:filecount=10,filesize=100M}"
fi

# The archive holds only for jars in the order in which it was made, and Java's own wildcard keeps none.
jars=
for jar in @LIBS@/*.jar; do jars=$jars${jars:+:}$jar; done
archive=@LIBS@/classes.jsa
case ${KAFKA_OPTS:-} in *DumpLoadedClassList*) archive=@JAVA@/lib/server/classes.jsa ;; esac

exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" -XX:SharedArchiveFile="$archive" $KAFKA_HEAP_OPTS \
  $KAFKA_JVM_PERFORMANCE_OPTS $KAFKA_GC_LOG_OPTS -Dkafka.logs.dir="$LOG_DIR" $KAFKA_LOG4J_OPTS $KAFKA_OPTS \
  -cp "$jars${CLASSPATH:+:$CLASSPATH}" "$@"
