# The bean kafka.server:type=ReplicaManager,name=LeaderCount becomes kafka_server_replicamanager_leadercount.
# A bean's further keys become labels. The first rule that matches applies, so the longest patterns come first.
lowercaseOutputName: true
lowercaseOutputLabelNames: true
includeObjectNames: ["kafka.*:*"]
rules:
  # Meters become counters.
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+)PerSec, ([\w-]+)=(.+), ([\w-]+)=(.+), ([\w-]+)=(.+)><>Count:'
    name: kafka_$1_$2_$3_total
    type: COUNTER
    labels: {$4: $5, $6: $7, $8: $9}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+)PerSec, ([\w-]+)=(.+), ([\w-]+)=(.+)><>Count:'
    name: kafka_$1_$2_$3_total
    type: COUNTER
    labels: {$4: $5, $6: $7}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+)PerSec, ([\w-]+)=(.+)><>Count:'
    name: kafka_$1_$2_$3_total
    type: COUNTER
    labels: {$4: $5}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+)PerSec><>Count:'
    name: kafka_$1_$2_$3_total
    type: COUNTER
  # Gauges.
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+), ([\w-]+)=(.+), ([\w-]+)=(.+), ([\w-]+)=(.+)><>Value:'
    name: kafka_$1_$2_$3
    type: GAUGE
    labels: {$4: $5, $6: $7, $8: $9}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+), ([\w-]+)=(.+), ([\w-]+)=(.+)><>Value:'
    name: kafka_$1_$2_$3
    type: GAUGE
    labels: {$4: $5, $6: $7}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+), ([\w-]+)=(.+)><>Value:'
    name: kafka_$1_$2_$3
    type: GAUGE
    labels: {$4: $5}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+)><>Value:'
    name: kafka_$1_$2_$3
    type: GAUGE
  # Histograms and timers, as their median and 99th percentile.
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+), ([\w-]+)=(.+), ([\w-]+)=(.+), ([\w-]+)=(.+)><>(50|99)thPercentile:'
    name: kafka_$1_$2_$3
    type: GAUGE
    labels: {$4: $5, $6: $7, $8: $9, quantile: "0.$10"}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+), ([\w-]+)=(.+), ([\w-]+)=(.+)><>(50|99)thPercentile:'
    name: kafka_$1_$2_$3
    type: GAUGE
    labels: {$4: $5, $6: $7, quantile: "0.$8"}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+), ([\w-]+)=(.+)><>(50|99)thPercentile:'
    name: kafka_$1_$2_$3
    type: GAUGE
    labels: {$4: $5, quantile: "0.$6"}
  - pattern: 'kafka\.(\w+)<type=(\w+), name=(\w+)><>(50|99)thPercentile:'
    name: kafka_$1_$2_$3
    type: GAUGE
    labels: {quantile: "0.$4"}
  - pattern: 'kafka\.server<type=KafkaRequestHandlerPool, name=RequestHandlerAvgIdlePercent><>OneMinuteRate:'
    name: kafka_server_kafkarequesthandlerpool_requesthandleravgidlepercent
    type: GAUGE
  - pattern: 'kafka\.server<type=(raft|broker-metadata)-metrics><>([\w-]+):'
    name: kafka_server_$1_$2
    type: GAUGE
