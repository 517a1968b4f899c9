apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
metadata: {name: orders-0-cleaners, namespace: "{{ .Release.Namespace }}"}
spec:
  clusterRef: {name: orders}
  target: {brokers: [orders-0]}
  config:
    log.cleaner.threads: 2
