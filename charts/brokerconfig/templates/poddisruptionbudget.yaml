{{- if .Values.podDisruptionBudget.enabled -}}
{{- range include "brokerconfig.deployments" . | fromJsonArray }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- .labels | nindent 4 }}
spec:
  # Not minAvailable, which with one replica would block a node's drain for good.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- .selector | nindent 6 }}
{{- end }}
{{- end }}
