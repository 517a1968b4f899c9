# Caps replication on one broker, for the replicas that a topic lists as throttled. Delete it to lift the cap.
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
metadata: {name: throttle-2}
spec:
  clusterRef: {name: orders}
  target: {brokers: [orders-2]}
  config:
    leader.replication.throttled.rate: 50Mi
    follower.replication.throttled.rate: 50Mi
