# For charts/rocketmq: a send is acknowledged only once the slave has it too.
config:
  # It reaches only the masters. The other brokers stay slaves.
  brokerRole: SYNC_MASTER
  totalReplicas: 2
  inSyncReplicas: 2
