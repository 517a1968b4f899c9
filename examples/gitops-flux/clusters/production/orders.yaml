apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: orders, namespace: flux-system}
spec:
  # For the CRDs and the webhooks.
  dependsOn: [{name: brokerconfig}]
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./brokers/orders
  interval: 10m
  prune: true
  wait: true
  # Long enough to restart every broker.
  timeout: 30m
