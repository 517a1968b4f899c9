# The level is put back after a restart, and reverts by itself at expiresAt.
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
metadata: {name: debug-replica-manager}
spec:
  clusterRef: {name: orders}
  target: {brokers: [orders-1]}
  expiresAt: "2099-01-01T00:00:00Z"
  config:
    log4j.logger.kafka.server.ReplicaManager: DEBUG
