# Argo CD shows these kinds' health only once it has argocd/health-checks.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: orders, namespace: argocd}
spec:
  project: default
  destination: {name: in-cluster, namespace: orders}
  sources:
    - repoURL: registry.example.com/charts
      chart: kafka
      targetRevision: 0.1.0
      helm:
        valueFiles: [$repository/brokers/orders/values.yaml]
    # This repository.
    - repoURL: https://git.example.com/brokers.git
      targetRevision: main
      ref: repository
      path: brokers/orders/resources
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # With PruneLast, a pool's StatefulSet stays if the operator refuses its removal from the BrokerCluster.
    syncOptions: [CreateNamespace=true, ServerSideApply=true, PruneLast=true]
    # Until the operator's CRDs and webhooks are there. With `refresh`, a commit that fixes a denied one
    # need not wait for that one's retries.
    retry: {limit: 10, refresh: true}
