# The sample broker.toml of RocketMQ-Rust's configuration reference, with its tables as nested maps.
# It is a local setup: one broker, which only its own pod can reach, with a name server beside it.
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
metadata: {name: docs}
spec:
  engine: rocketmq-rust
  version: "1.0"
  pools:
    # brokerName is the pool's group, and brokerId its firstId.
    - {name: main, statefulSet: docs, group: docs-reference-broker, firstId: 0}
  config:
    broker:
      namesrvAddr: 127.0.0.1:9876
      brokerIp1: 127.0.0.1
      listenPort: 10911
      storePathRootDir: .rocketmq-reference/broker
      autoCreateTopicEnable: false
      autoCreateSubscriptionGroup: false
      brokerIdentity:
        brokerClusterName: DocsCluster
      topicQueueConfig:
        defaultTopicQueueNums: 4
    store:
      storePathRootDir: .rocketmq-reference/store
      brokerRole: ASYNC_MASTER
      flushDiskType: ASYNC_FLUSH
      mappedFileSizeCommitLog: 1073741824
      mappedFileSizeConsumeQueue: 6000000
      fileReservedTime: 72
      deleteWhen: "04"
