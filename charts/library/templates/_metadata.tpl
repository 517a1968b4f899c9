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
An object's metadata. Takes `root` and `name`. It ends in the labels, so the caller can add more.
Not for pods: a new chart version alone must restart nobody.
*/}}
{{- define "broker.metadata" -}}
metadata:
  name: {{ quote .name }}
  namespace: {{ quote .root.Release.Namespace }}
  labels:
    {{- include "broker.selector" .root | nindent 4 }}
    app.kubernetes.io/managed-by: {{ .root.Release.Service }}
    helm.sh/chart: {{ printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" }}
{{- end }}
