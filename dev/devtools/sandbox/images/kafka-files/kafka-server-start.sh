#!/bin/sh
# The log cleaner takes 128 MiB of the heap at once, and as much again while it is reconfigured.
export KAFKA_HEAP_OPTS="${KAFKA_HEAP_OPTS:--Xms256m -Xmx640m}"
export KAFKA_OPTS="-Dconsole.level=INFO -Dconsole.target=SYSTEM_OUT $KAFKA_OPTS"
exec /opt/kafka/bin/kafka-run-class.sh kafka.Kafka "$@"
