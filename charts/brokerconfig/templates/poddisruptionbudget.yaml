{{- if .Values.podDisruptionBudget.enabled -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "brokerconfig.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
spec:
  # Not minAvailable, which with one replica would block a node's drain for good.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "brokerconfig.selector" . | nindent 6 }}
{{- end }}
