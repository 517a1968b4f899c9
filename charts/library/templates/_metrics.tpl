{{/* The Service over every container port called `metrics`, and its ServiceMonitor. */}}
{{- define "broker.monitoring" -}}
{{- $metrics := .Values.metrics | default dict }}
{{- $monitor := $metrics.serviceMonitor | default dict }}
{{- $name := printf "%s-metrics" (include "broker.fullname" .) }}
{{- if and $monitor.enabled (not $metrics.enabled) }}
{{- fail "metrics.serviceMonitor.enabled: the brokers serve no metrics; set metrics.enabled too" }}
{{- end }}
{{- if $metrics.enabled }}
{{- $own := dict "labels" (dict "app.kubernetes.io/component" "metrics") -}}
apiVersion: v1
kind: Service
{{ include "broker.service" (dict "root" . "name" $name "settings" (merge $own ($metrics.service | default dict)) "headless" true) }}
  # A broker that is catching up is the one to watch.
  publishNotReadyAddresses: true
  selector:
    {{- include "broker.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ int $metrics.port }}, targetPort: metrics}
{{- end }}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "broker.metadata" (dict "root" . "name" (include "broker.fullname" .) "labels" $monitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "broker.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      {{- range $field, $value := omit $monitor "enabled" "labels" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}

{{/* Takes `root`, and the ports that are `taken` in its pods. It prints nothing. */}}
{{- define "broker.checkMetricsPort" -}}
{{- range .taken }}
{{- if eq (int .) (int $.root.Values.metrics.port) }}
{{- fail (printf "metrics.port: %d is taken by the broker; choose another" (int .)) }}
{{- end }}
{{- end }}
{{- end }}
