apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kafka.labels" . | nindent 4 }}
spec:
  engine: kafka
  version: {{ include "kafka.version" . | quote }}
  pools:
    {{- range $pool := include "kafka.pools" . | fromJsonArray }}
    - name: {{ $pool.name }}
      statefulSet: {{ quote $pool.statefulSet }}
      roles: {{ toJson $pool.roles }}
      firstId: {{ int $pool.firstId }}
      templateHash: {{ include "kafka.templateHash" (dict "root" $ "pool" $pool) | quote }}
      {{- /* From the values: the list of pools went through JSON, which rounds large integers. */}}
      {{- with (get $.Values $pool.name).config }}
      config: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- /* Only what is set, so that a field set by hand, such as suspend, outlasts an upgrade. */}}
  {{- range $field := list "config" "allowUnknownKeys" "admin" "rollout" "drift" "suspend" }}
  {{- with get $.Values $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
