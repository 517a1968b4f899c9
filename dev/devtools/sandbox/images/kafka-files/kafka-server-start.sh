#!/bin/sh
# The log cleaner takes 128 MiB of the heap at once, and as much again while it is reconfigured.
export KAFKA_HEAP_OPTS="${KAFKA_HEAP_OPTS:--Xms256m -Xmx640m}"
export KAFKA_LOG4J_OPTS="${KAFKA_LOG4J_OPTS:--Dlog4j2.configurationFile=@CONFIG@/log4j2.properties}"
exec @BIN@/kafka-run-class@SUFFIX@ -loggc kafka.Kafka "$@"
