{{- range $pool := include "kafka.pools" . | fromJsonArray }}
{{- $scope := dict "root" $ "pool" $pool }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ quote $pool.statefulSet }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "kafka.labels" $ | nindent 4 }}
    brokerconfig.dev/cluster: {{ quote $.Release.Name }}
  annotations:
    brokerconfig.dev/template-hash: {{ include "kafka.templateHash" $scope | quote }}
spec:
  replicas: {{ int $pool.replicas }}
  serviceName: {{ quote $pool.serviceName }}
  # No node becomes ready before a majority of the quorum runs.
  podManagementPolicy: Parallel
  # The operator replaces the pods, each when Kafka can spare it.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      {{- include "kafka.poolSelector" $scope | nindent 6 }}
  template:
    {{- include "kafka.pod" $scope | nindent 4 }}
  volumeClaimTemplates:
    {{- if $pool.storage.volumeClaimTemplates }}
    {{- toYaml $pool.storage.volumeClaimTemplates | nindent 4 }}
    {{- else }}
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
{{- end }}
