{{/* The Service that gives a pool's pods their DNS names. Takes `root` and `pool`. */}}
{{- define "broker.headlessService" -}}
apiVersion: v1
kind: Service
{{ include "broker.metadata" (dict "root" .root "name" .pool.serviceName) }}
spec:
  clusterIP: None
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
{{- end -}}
apiVersion: v1
kind: Service
{{ include "broker.metadata" (dict "root" .root "name" (printf "%s-external" .pod)) }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .root.Values.external.type }}
  selector:
    {{- include "broker.selector" .root | nindent 4 }}
    statefulset.kubernetes.io/pod-name: {{ .pod }}
{{- end }}
