{{/* Empty means the namespace's default account. */}}
{{- define "broker.serviceAccountName" -}}
{{- $account := .Values.serviceAccount | default dict }}
{{- $account.name | default ($account.create | default false | ternary (include "broker.fullname" .) "") }}
{{- end }}

{{- define "broker.serviceAccount" -}}
{{- $account := .Values.serviceAccount | default dict }}
{{- if $account.create -}}
apiVersion: v1
kind: ServiceAccount
{{ include "broker.metadata" (dict "root" . "name" (include "broker.serviceAccountName" .) "annotations" $account.annotations) }}
automountServiceAccountToken: {{ $account.automountServiceAccountToken | default false }}
{{- else if $account.annotations }}
{{- fail "serviceAccount.annotations: the chart annotates only an account of its own; set serviceAccount.create, or annotate yours" }}
{{- end }}
{{- end }}
