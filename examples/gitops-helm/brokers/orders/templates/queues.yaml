apiVersion: brokerconfig.dev/v1alpha1
kind: QueuePolicy
metadata: {name: audit, namespace: "{{ .Release.Namespace }}"}
spec:
  clusterRef: {name: orders}
  partitions: 6
  replicas: 3
  retention: {maxAge: 30d}
---
apiVersion: brokerconfig.dev/v1alpha1
kind: QueuePolicy
metadata: {name: logs, namespace: "{{ .Release.Namespace }}"}
spec:
  clusterRef: {name: orders}
  match: "logs.*"
  retention: {maxAge: 1d}
