# For rocketmq-rust with ACLs on. With expiresAt the filter is set live; without it, by a restart.
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
metadata: {name: debug-the-store}
spec:
  clusterRef: {name: orders}
  target: {brokers: [orders-a-0]}
  expiresAt: "2099-01-01T00:00:00Z"
  config:
    logFilter: info,rocketmq_store=debug
