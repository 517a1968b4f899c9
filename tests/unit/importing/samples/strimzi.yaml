apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata: {name: shop}
spec:
  kafka:
    version: 4.3.1
    listeners:
      - {name: apps, port: 9094, type: internal, tls: false}
      - {name: safe, port: 9095, type: internal, tls: true}
    config:
      num.io.threads: 12
      log.retention.hours: 72
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata: {name: quorum, labels: {strimzi.io/cluster: shop}}
spec: {replicas: 3, roles: [controller]}
status: {nodeIds: [0, 1, 2]}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata: {name: data, labels: {strimzi.io/cluster: shop}}
spec: {replicas: 3, roles: [broker], storage: {type: ephemeral}}
status: {nodeIds: [10, 11, 12]}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaTopic
metadata: {name: late-orders, labels: {strimzi.io/cluster: shop}}
spec:
  topicName: Late_Orders
  partitions: 6
  replicas: 3
  config: {retention.ms: 8.64e+07, cleanup.policy: "compact,delete"}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata: {name: etl, labels: {strimzi.io/cluster: shop}}
spec:
  authentication: {type: tls}
  quotas: {producerByteRate: 1048576}
