apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
metadata: {name: orders}
spec:
  engine: kafka
  version: "4.3"
  pools:
    - {name: main, statefulSet: orders}
  config:
    num.io.threads: 8
    auto.create.topics.enable: false
