apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kafka.labels" . | nindent 4 }}
    {{- with .Values.shard }}
    brokerconfig.dev/shard: {{ quote . }}
    {{- end }}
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
      {{- $config := deepCopy (eq $pool.name "controllers" | ternary $.Values.controllers $.Values.main).config }}
      {{- with $pool.rack }}
      {{- $config = merge (dict "broker.rack" .) $config }}
      {{- end }}
      {{- with $config }}
      config: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- $security := include "kafka.security" . | fromYaml }}
  {{- $spec := mergeOverwrite $security (pick .Values "config" "allowUnknownKeys" "admin" "queueAccess" "rollout" "drift" "suspend") }}
  {{- $_ := set $spec "reloadOn" (concat ($security.reloadOn | default list) .Values.reloadOn | uniq) }}
  {{- /* Only what is set, so that a field set by hand, such as suspend, outlasts an upgrade. */}}
  {{- range $field, $value := $spec }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
