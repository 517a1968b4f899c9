{{/*
A Service's metadata, and the start of its spec. Takes `root`, `name`, optional `headless`, and optional `settings`,
such as the value `service`.
*/}}
{{- define "broker.service" -}}
{{- $settings := .settings | default dict }}
{{- $type := $settings.type | default "ClusterIP" }}
{{- if and .headless (ne $type "ClusterIP") }}
{{- fail (printf "service.type: clients dial each broker by its own address, so one Service cannot expose them; remove it, and set external.enabled with external.type: %s" $type) }}
{{- end }}
{{- $fields := list "ipFamilyPolicy" "ipFamilies" }}
{{- $needs := dict "externalTrafficPolicy" (list "LoadBalancer" "NodePort") "loadBalancerClass" (list "LoadBalancer") "loadBalancerSourceRanges" (list "LoadBalancer") }}
{{- range $field, $types := $needs }}
{{- if and (get $settings $field) (not (has $type $types)) }}
{{- fail (printf "%s.%s: it has no effect with the type %s; remove it, or set the type %s" ($.field | default "service") $field $type (first $types)) }}
{{- end }}
{{- $fields = append $fields $field }}
{{- end -}}
{{ include "broker.metadata" (dict "root" .root "name" .name "labels" $settings.labels "annotations" $settings.annotations) }}
spec:
  {{- if .headless }}
  clusterIP: None
  {{- else }}
  type: {{ $type }}
  {{- end }}
  {{- range $field := $fields }}
  {{- with get $settings $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}

{{/* The Service that gives a pool's pods their DNS names. Takes `root`, `pool`, and `settings` if clients use it. */}}
{{- define "broker.headlessService" -}}
apiVersion: v1
kind: Service
{{ include "broker.service" (dict "root" .root "name" .pool.serviceName "settings" .settings "headless" true) }}
  # A pod must find itself and its peers before it is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "broker.poolSelector" . | nindent 4 }}
  ports:
    {{- range .pool.ports }}
    - {name: {{ .name }}, port: {{ .number }}}
    {{- end }}
{{- end }}

{{/*
One pod's Service for clients outside Kubernetes. Takes `root`, `pod` and optional `annotations`, which
external.annotations beats. It ends in the spec, and the caller adds the ports.
*/}}
{{- define "broker.externalService" -}}
{{- $annotations := .annotations | default dict | deepCopy }}
{{- range $name, $value := .root.Values.external.annotations }}
{{- $_ := set $annotations $name (replace "$(POD_NAME)" $.pod $value) }}
{{- end }}
{{- $settings := set (omit .root.Values.external "annotations") "annotations" $annotations -}}
apiVersion: v1
kind: Service
{{ include "broker.service" (dict "root" .root "name" (printf "%s-external" .pod) "settings" $settings "field" "external") }}
  selector:
    {{- include "broker.selector" .root | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ .pod }}
{{- end }}
