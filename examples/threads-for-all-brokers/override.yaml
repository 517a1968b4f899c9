# Kafka refuses to go from one cleaner thread to four at once, so the operator goes through two.
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
metadata: {name: more-cleaners}
spec:
  clusterRef: {name: orders}
  target: {all: true}
  config:
    log.cleaner.threads: 4
