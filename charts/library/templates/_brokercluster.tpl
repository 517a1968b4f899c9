{{- define "broker.clusterMetadata" -}}
{{- $labels := empty .Values.shard | ternary dict (dict "brokerconfig.dev/shard" .Values.shard) }}
{{- $annotations := dict }}
{{- with .Values.acceptChanges }}
{{- $_ := set $annotations "brokerconfig.dev/accept-changes" (join "," .) }}
{{- end }}
{{- include "broker.metadata" (dict "root" . "name" (include "broker.fullname" .) "labels" $labels "annotations" $annotations) }}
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
