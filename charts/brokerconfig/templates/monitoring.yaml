{{- $name := include "brokerconfig.name" . -}}
{{- /* Prometheus names a job after its Service. */ -}}
{{- $job := printf "%s-metrics" $name -}}
{{- /* It is absent under --reuse-values, if the last release had no such value. */ -}}
{{- $monitoring := .Values.monitoring | default dict -}}
{{- $own := include "brokerconfig.labels" . | fromYaml -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $job }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  # Each replica is scraped by itself.
  clusterIP: None
  selector:
    {{- include "brokerconfig.everyPod" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8081
      targetPort: probes
{{- with $monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $own (.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "brokerconfig.selector" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      # So that `namespace` stays the BrokerCluster's, and does not become the operator's.
      honorLabels: true
      {{- with .interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
{{- end }}
{{- with $monitoring.alerts }}
{{- if .enabled }}
{{- $groups := ($.Files.Get "files/alerts.yaml" | replace "job=\"brokerconfig-metrics\"" (printf "job=%q" $job) | fromYaml).groups }}
{{- $disabled := .disabled | default list }}
{{- $known := list }}
{{- range $group := $groups }}
{{- $kept := list }}
{{- range $group.rules }}
{{- $known = append $known .alert }}
{{- if not (has .alert $disabled) }}
{{- $kept = append $kept . }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range $disabled }}
{{- if not (has . $known) }}
{{- fail (printf "monitoring.alerts.disabled: there is no alert %s; choose among %s" . (join ", " $known)) }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $own (.labels | default dict) | toYaml | nindent 4 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}
{{- with $monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- merge (dict) $own (.labels | default dict) | toYaml | nindent 4 }}
data:
  brokerconfig.json: |
    {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
