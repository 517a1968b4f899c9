{{- $scope := dict "root" . }}
{{- include "fluxmq.setPool" $scope -}}
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
{{ include "fluxmq.clusterMetadata" . }}
spec:
  engine: fluxmq
  version: {{ include "fluxmq.version" . | quote }}
  pools:
    - name: main
      statefulSet: {{ quote (include "fluxmq.fullname" .) }}
      templateHash: {{ include "fluxmq.templateHash" $scope | quote }}
  {{- $spec := pick .Values "config" "allowUnknownKeys" "reloadOn" "queueAccess" "rollout" "drift" "suspend" }}
  {{- if (.Values.metrics).enabled }}
  {{- $keys := dict "server.metrics_enabled" true "server.metrics_addr" "127.0.0.1:4317" "server.otel_insecure" true }}
  {{- $declared := dict }}
  {{- include "fluxmq.flatten" (dict "tree" .Values.config "flat" $declared "prefix" "") }}
  {{- range $key, $_ := $keys }}
  {{- if hasKey $declared $key }}
  {{- fail (printf "config.%s: metrics.enabled sets this key; remove one of the two" $key) }}
  {{- end }}
  {{- end }}
  {{- $_ := set $spec "config" (merge $keys (.Values.config | default dict)) }}
  {{- end }}
  {{- include "fluxmq.specFields" $spec }}
