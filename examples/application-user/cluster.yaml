# The cluster's owner says what the namespace pay may use.
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
metadata: {name: orders, namespace: kafka}
spec:
  engine: kafka
  version: "4.3"
  external: {bootstrap: ["kafka.example.com:9093"]}
  admin:
    tls: {}
    auth: {mechanism: SCRAM-SHA-512, secretRef: {name: orders-admin}}
  queueAccess:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: pay}}
      queues: ["pay.*"]
      consume: [shop.orders]
      limits: {users: 10}
