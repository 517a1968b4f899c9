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

{{/*
Each Deployment's shard, name, selector and labels, as JSON. The main one's shard is empty.
Its selector is immutable and cannot exclude a label, so shards go by another app.kubernetes.io/name.
*/}}
{{- define "brokerconfig.deployments" -}}
{{- $name := include "brokerconfig.name" . -}}
{{- $selector := include "brokerconfig.selector" . -}}
{{- $labels := include "brokerconfig.labels" . -}}
{{- $all := list (dict "shard" "" "name" $name "selector" $selector "labels" $labels) -}}
{{- range .Values.shards -}}
{{- $own := dict "app.kubernetes.io/name" "brokerconfig-shard" "brokerconfig.dev/shard" . -}}
{{- $one := dict "shard" . "name" (printf "%s-shard-%s" $name .) -}}
{{- $_ := set $one "selector" (merge (dict) $own (fromYaml $selector) | toYaml) -}}
{{- $_ := set $one "labels" (merge (dict) $own (fromYaml $labels) | toYaml) -}}
{{- $all = append $all $one -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{/* Selects the pods of all Deployments. */}}
{{- define "brokerconfig.everyPod" -}}
{{- if .Values.shards -}}
brokerconfig.dev/operator: {{ include "brokerconfig.name" . | quote }}
{{- else -}}
{{ include "brokerconfig.selector" . }}
{{- end -}}
{{- end -}}

{{/* Two names, so that the operator and cert-manager never meet in one Secret. */}}
{{- define "brokerconfig.tlsSecret" -}}
{{ include "brokerconfig.name" . }}-{{ (.Values.certManager).enabled | default false | ternary "cert-manager" "webhook" }}-tls
{{- end -}}

{{- define "brokerconfig.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "brokerconfig.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end -}}

{{/* The sources of the volume with a file NAMESPACE/NAME for each offered token, as JSON. Empty with none. */}}
{{- define "brokerconfig.tokenSources" -}}
{{- $sources := dict -}}
{{- range $token := (.Values.identities).tokens -}}
{{- if eq (empty .audience) (empty .secret) -}}
{{- fail (printf "identities.tokens: give %s either an audience or a secret" .name) -}}
{{- end -}}
{{- /* The operator also compares each token's audience with that of its own. */ -}}
{{- if regexMatch "^(https://)?(kubernetes([.]default([.]svc.*)?)?|api|k3s|rke2)/?$" (.audience | default "") -}}
{{- fail (printf "identities.tokens: the audience of %s is the API server's; give it one of its own" .name) -}}
{{- end -}}
{{- range .namespaces -}}
{{- $path := printf "%s/%s" . $token.name -}}
{{- if hasKey $sources $path -}}
{{- fail (printf "identities.tokens: %s is offered to %s twice; rename one" $token.name .) -}}
{{- end -}}
{{- if $token.audience -}}
{{- $_ := set $sources $path (dict "serviceAccountToken" (dict "path" $path "audience" $token.audience "expirationSeconds" 3600)) -}}
{{- else -}}
{{- /* Optional, so that one missing Secret does not keep the operator from starting. */ -}}
{{- $_ := set $sources $path (dict "secret" (dict "name" $token.secret.name "optional" true "items" (list (dict "key" $token.secret.key "path" $path)))) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $sorted := list -}}
{{- range $sources -}}
{{- $sorted = append $sorted . -}}
{{- end -}}
{{- with $sorted }}{{ toJson . }}{{ end -}}
{{- end -}}
