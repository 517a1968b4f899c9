{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kafka.labels" . | nindent 4 }}
spec:
  # One budget over all pools, so that a node drain and a roll never take a pod each.
  # It counts a broker as away until that has caught up: see the pods' readiness probe.
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable | default 1 | int }}
  # A pod that crashes on a bad config must be replaceable, however many others do.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kafka.selector" . | nindent 6 }}
{{- end }}
