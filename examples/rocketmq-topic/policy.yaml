# An ordered topic, with four queues on every master.
apiVersion: brokerconfig.dev/v1alpha1
kind: QueuePolicy
metadata: {name: shipments}
spec:
  clusterRef: {name: orders}
  partitions: 4
  config:
    order: true
    message.type: FIFO
