apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: orders
resources:
  - namespace.yaml
  - workload.yaml
  - cluster.yaml
  - overrides.yaml
  - queues.yaml
