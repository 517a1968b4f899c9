# Put in the registry that you pushed the image and the chart to.
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: brokerconfig, namespace: flux-system}
spec:
  interval: 1h
  url: oci://registry.example.com/charts/brokerconfig
  ref: {tag: 0.1.0}
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: brokerconfig, namespace: flux-system}
spec:
  interval: 1h
  chartRef: {kind: OCIRepository, name: brokerconfig}
  releaseName: brokerconfig
  targetNamespace: brokerconfig
  install: {createNamespace: true}
  values:
    image: {repository: registry.example.com/brokerconfig}
