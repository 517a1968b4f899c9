# The Secret billing gets a login, the address and a ready client.properties.
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerUser
metadata:
  name: billing
spec:
  clusterRef: {name: orders}
  produces: [payments]
  consumes:
    - {queue: payments, group: billing}
