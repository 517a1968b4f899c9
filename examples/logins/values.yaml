# For charts/kafka or charts/rocketmq: every client logs in, and may do only what its BrokerUser says.
#
#   helm install orders charts/kafka --values values.yaml --wait
#   kubectl apply -f user.yaml
auth:
  enabled: true
