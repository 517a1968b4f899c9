# This folder is the --path of `flux bootstrap`.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: brokerconfig, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./operator
  interval: 10m
  prune: true
  wait: true
