# The login pay.billing, its ACLs and quota, and the Secret billing.
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerUser
metadata: {name: billing, namespace: pay}
spec:
  clusterRef: {name: orders, namespace: kafka}
  produces: [pay.invoices]
  consumes: [{queue: shop.orders, group: pay.billing}]
  groups: [{name: pay.billing}]
  quotas: {producer_byte_rate: 10Mi}
  # The application must read its file again, or restart, within the overlap.
  rotation: {every: 90d, overlap: 7d}
