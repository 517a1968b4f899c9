{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "fluxmq.labels" . | nindent 4 }}
spec:
  # So that a node drain and a roll never take a pod each.
  maxUnavailable: 1
  # A pod that crashes on a bad config must be replaceable, however many others do.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "fluxmq.selector" . | nindent 6 }}
{{- end }}
