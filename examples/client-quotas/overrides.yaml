apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
metadata: {name: batch-jobs}
spec:
  clusterRef: {name: orders}
  target:
    client: {user: etl, defaultClientId: true}
  config:
    producer_byte_rate: 10Mi
    consumer_byte_rate: 20Mi
---
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
metadata: {name: one-noisy-host}
spec:
  clusterRef: {name: orders}
  target:
    client: {ip: 192.0.2.7}
  config:
    connection_creation_rate: 5
