# The brokers with their overrides and queues, as one release that upgrades and rolls back as a whole:
#   helm dependency update brokers/orders
#   helm upgrade --install orders brokers/orders --namespace orders --create-namespace --wait --timeout 30m
apiVersion: v2
name: orders
version: 1.0.0
dependencies:
  # Put in the registry that you pushed the charts to.
  - {name: kafka, version: 0.1.0, repository: "oci://registry.example.com/charts"}
