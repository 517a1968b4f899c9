{{- range $pool := include "rocketmq.pools" . | fromJsonArray }}
{{- $scope := dict "root" $ "pool" $pool }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ quote $pool.statefulSet }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "rocketmq.labels" $ | nindent 4 }}
    brokerconfig.dev/cluster: {{ quote $.Release.Name }}
  annotations:
    brokerconfig.dev/template-hash: {{ include "rocketmq.templateHash" $scope | quote }}
spec:
  replicas: {{ int $pool.replicas }}
  serviceName: {{ quote $pool.statefulSet }}
  # A pod that fails to start must not keep the next from being created.
  podManagementPolicy: Parallel
  # The operator replaces the pods, each when the cluster can spare it.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      {{- include "rocketmq.poolSelector" $scope | nindent 6 }}
  template:
    {{- include "rocketmq.pod" $scope | nindent 4 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $pool.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote $pool.storage.size }}
{{- end }}
