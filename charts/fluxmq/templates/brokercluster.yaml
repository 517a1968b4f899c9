apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "fluxmq.labels" . | nindent 4 }}
    {{- with .Values.shard }}
    brokerconfig.dev/shard: {{ quote . }}
    {{- end }}
spec:
  engine: fluxmq
  version: {{ include "fluxmq.version" . | quote }}
  pools:
    - name: main
      statefulSet: {{ quote .Release.Name }}
      templateHash: {{ include "fluxmq.templateHash" . | quote }}
  {{- /* Only what is set, so that a field set by hand, such as suspend, outlasts an upgrade. */}}
  {{- range $field, $value := pick .Values "config" "allowUnknownKeys" "reloadOn" "queueAccess" "rollout" "drift" "suspend" }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
