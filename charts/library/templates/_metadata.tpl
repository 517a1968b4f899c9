{{/* The BrokerCluster's name, with which every other name begins. */}}
{{- define "broker.fullname" -}}
{{ .Values.fullnameOverride | default .Release.Name }}
{{- end }}

{{/* The labels that select every pod of the release. */}}
{{- define "broker.selector" -}}
app.kubernetes.io/name: {{ include "broker.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes `root` and `pool`. */}}
{{- define "broker.poolSelector" -}}
{{- if .pool.selector -}}
{{ toYaml .pool.selector }}
{{- else -}}
{{ include "broker.selector" .root }}
app.kubernetes.io/component: {{ .pool.name | quote }}
{{- end }}
{{- end }}

{{/*
An object's metadata. Takes `root` and `name`, and optional `labels` and `annotations`, which beat the common ones.
Not for pods: a new chart version alone must restart nobody.
*/}}
{{- define "broker.metadata" -}}
{{- $values := .root.Values }}
{{- $labels := include "broker.selector" .root | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/managed-by" .root.Release.Service }}
{{- $_ := set $labels "helm.sh/chart" (printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_") }}
{{- range $label, $_ := $values.commonLabels }}
{{- if or (hasKey $labels $label) (eq $label "app.kubernetes.io/component") (hasPrefix "brokerconfig.dev/" $label) }}
{{- fail (printf "commonLabels.%s: this label belongs to the chart and the operator; remove it" $label) }}
{{- end }}
{{- end -}}
metadata:
  name: {{ quote .name }}
  namespace: {{ quote .root.Release.Namespace }}
  labels:
    {{- merge $labels (.labels | default dict) ($values.commonLabels | default dict) | toYaml | nindent 4 }}
  {{- with merge (dict) (.annotations | default dict) ($values.commonAnnotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
