{{- define "broker.clusterMetadata" -}}
{{- include "broker.checkRename" . }}
{{- $labels := empty .Values.shard | ternary dict (dict "brokerconfig.dev/shard" .Values.shard) }}
{{- $annotations := dict }}
{{- with .Values.acceptChanges }}
{{- $_ := set $annotations "brokerconfig.dev/accept-changes" (join "," .) }}
{{- end }}
{{- include "broker.metadata" (dict "root" . "name" (include "broker.fullname" .) "labels" $labels "annotations" $annotations) }}
{{- end }}

{{/* Under another name, Helm would delete the brokers and start empty ones. `helm template` cannot check this. */}}
{{- define "broker.checkRename" -}}
{{- if .Release.IsUpgrade }}
{{- $clusters := list }}
{{- range (lookup "apps/v1" "StatefulSet" .Release.Namespace "").items }}
{{- $labels := .metadata.labels | default dict }}
{{- /* By the chart's name or alias, since nameOverride may change too. */}}
{{- $isOfChart := regexMatch (printf "^%s-[0-9]" $.Chart.Name) (get $labels "helm.sh/chart") }}
{{- if and $isOfChart (eq (get $labels "app.kubernetes.io/instance") $.Release.Name) }}
{{- $clusters = append $clusters (get $labels "brokerconfig.dev/cluster") | compact }}
{{- end }}
{{- end }}
{{- if and $clusters (not (has (include "broker.fullname" .) $clusters)) }}
{{- fail (printf "fullnameOverride: this release runs the cluster %q, and another name would replace it with an empty one; set it to that name" (first $clusters)) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes fields of the spec. Gives only those that are set, so that one set by hand, such as suspend, outlasts an upgrade. */}}
{{- define "broker.specFields" -}}
  {{- range $field, $value := . }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* Takes `root` and `pool`. It changes the BrokerCluster whenever the pods change, so that `helm --wait` waits for the roll. */}}
{{- define "broker.templateHash" -}}
{{ printf "%s\n%d" (include "broker.pod" . | fromYaml | toJson) (int .pool.replicas) | sha256sum | trunc 16 }}
{{- end }}
