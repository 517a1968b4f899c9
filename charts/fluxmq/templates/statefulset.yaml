{{- /* Kubernetes accepts a longer name, and then fails to label its pods. */}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,51}$" .Release.Name) }}
{{- fail (printf "the release name %q must have at most 52 characters, start with a letter and have no dots" .Release.Name) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "fluxmq.labels" . | nindent 4 }}
    brokerconfig.dev/cluster: {{ quote .Release.Name }}
  annotations:
    brokerconfig.dev/template-hash: {{ include "fluxmq.templateHash" . | quote }}
spec:
  replicas: {{ int .Values.main.replicas }}
  serviceName: {{ quote .Release.Name }}
  # No node becomes ready before a majority of the quorum runs.
  podManagementPolicy: Parallel
  # The operator replaces the pods, each when the quorum can spare it.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      {{- include "fluxmq.selector" . | nindent 6 }}
  template:
    {{- include "fluxmq.pod" . | nindent 4 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.main.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.main.storage.size }}
