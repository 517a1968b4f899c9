{{/* Short enough for "-webhook" to follow it in a Service's name. */}}
{{- define "brokerconfig.name" -}}
{{- $name := contains "brokerconfig" .Release.Name | ternary .Release.Name (printf "%s-brokerconfig" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "brokerconfig.selector" -}}
app.kubernetes.io/name: brokerconfig
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "brokerconfig.labels" -}}
{{ include "brokerconfig.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Two names, so that the operator and cert-manager never meet in one Secret. */}}
{{- define "brokerconfig.tlsSecret" -}}
{{ include "brokerconfig.name" . }}-{{ .Values.certManager.enabled | ternary "cert-manager" "webhook" }}-tls
{{- end -}}

{{- define "brokerconfig.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "brokerconfig.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end -}}
