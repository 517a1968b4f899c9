# First: kubectl label statefulset orders brokerconfig.dev/cluster=orders
# Declare every key that the brokers' own file has, apart from their identity. Nothing restarts.
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
metadata: {name: orders}
spec:
  engine: kafka
  version: "4.3"
  pools:
    - {name: main, statefulSet: orders}
  config:
    log.dirs: /var/lib/kafka/data/topics
    log.retention.hours: 96
    advertised.listeners: ["PLAINTEXT://$(POD_NAME).orders:9092", "CONTROLLER://$(POD_NAME).orders:9093"]
    # Not in their file, but the operator's defaults would change them.
    default.replication.factor: 1
    min.insync.replicas: 1
