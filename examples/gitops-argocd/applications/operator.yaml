# Put in the registry that you pushed the image and the charts to. Sync this one first.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: brokerconfig, namespace: argocd}
spec:
  project: default
  destination: {name: in-cluster, namespace: brokerconfig}
  source:
    repoURL: registry.example.com/charts
    chart: brokerconfig
    targetRevision: 0.1.0
    helm:
      valuesObject:
        image: {repository: registry.example.com/brokerconfig}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
