apiVersion: v1
kind: Namespace
metadata:
  name: orders
  annotations:
    # Pruning it would delete the brokers' volumes.
    kustomize.toolkit.fluxcd.io/prune: disabled
