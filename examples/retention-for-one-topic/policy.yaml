# Three days and smaller segments for one topic. Remove a key, and the topic inherits the brokers' again.
apiVersion: brokerconfig.dev/v1alpha1
kind: QueuePolicy
metadata: {name: shipments}
spec:
  clusterRef: {name: orders}
  retention: {maxAge: 3d}
  config:
    segment.bytes: 512Mi
