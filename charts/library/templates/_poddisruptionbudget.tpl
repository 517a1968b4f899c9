{{- define "broker.podDisruptionBudget" -}}
{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "broker.metadata" (dict "root" . "name" (include "broker.fullname" .)) }}
spec:
  # One budget over all pools, so that a node drain and a roll never take a pod each.
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable | default 1 | int }}
  # A pod that crashes on a bad config must be replaceable, however many others do.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "broker.selector" . | nindent 6 }}
{{- end }}
{{- end }}
