# A queue on $queue/audit/# that syncs each message before it acknowledges it, and keeps it for 30 days.
# FluxMQ reads a durability only at its start, so the nodes restart once, one at a time.
apiVersion: brokerconfig.dev/v1alpha1
kind: QueuePolicy
metadata: {name: audit}
spec:
  clusterRef: {name: orders}
  durability: fsync
  retention: {maxAge: 30d, maxBytes: 5Gi}
