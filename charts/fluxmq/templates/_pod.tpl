{{/* This chart's parts of fluxmq.pod, which is in the library. Each takes `root` and `pool`. */}}

{{- define "fluxmq.container" -}}
{{- $ports := include "fluxmq.ports" .root | fromJson -}}
name: fluxmq
image: {{ include "fluxmq.imageReference" (dict "image" .root.Values.image "tag" (include "fluxmq.tag" .root)) | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
{{- $get := "wget -q -Y off -O /dev/null http://127.0.0.1" }}
{{- $check := printf "%s:%d/health" $get (int $ports.admin) }}
{{- if $ports.health }}
{{- $check = printf "%s:%d/ready" $get (int $ports.health) }}
{{- end }}
{{- if $ports.etcd }}
{{- $check = printf "%s && exec %s:%d/readyz" $check $get (int $ports.etcd) }}
{{- end }}
# The broker's /ready says yes without a quorum, so its etcd is asked too. No liveness probe: a node
# opens no port while it waits for its peers.
readinessProbe:
  exec:
    command: [sh, -c, {{ quote $check }}]
  periodSeconds: 2
  timeoutSeconds: 5
{{- end }}

{{- define "fluxmq.env" -}}
- name: POD_IP
  valueFrom:
    fieldRef: {fieldPath: status.podIP}
{{- end }}

{{- define "fluxmq.volumeMounts" -}}
- {name: data, mountPath: /var/lib/fluxmq}
- {name: tmp, mountPath: /tmp}
{{- end }}

{{- define "fluxmq.volumes" -}}
# In memory, since the broker's copy of its file has the secrets filled in.
- name: tmp
  emptyDir: {medium: Memory}
{{- end }}

{{/* FluxMQ only pushes metrics, by OTLP. A collector takes them on loopback, and serves them to Prometheus. */}}
{{- define "fluxmq.exporter" -}}
{{- $metrics := .root.Values.metrics | default dict }}
{{- if $metrics.enabled }}
{{- $ports := include "fluxmq.ports" .root | fromJson }}
{{- $taken := list $ports.admin $ports.health $ports.etcd 2380 4317 }}
{{- range $ports.clients }}
{{- $taken = append $taken .port }}
{{- end }}
{{- include "fluxmq.checkMetricsPort" (dict "root" .root "taken" $taken) }}
{{- $receivers := dict "otlp" (dict "protocols" (dict "grpc" (dict "endpoint" "127.0.0.1:4317"))) }}
{{- $exporters := dict "prometheus" (dict "endpoint" (printf ":%d" (int $metrics.port))) }}
{{- $pipelines := dict "metrics" (dict "receivers" (list "otlp") "exporters" (list "prometheus")) }}
{{- $service := dict "pipelines" $pipelines "telemetry" (dict "metrics" (dict "level" "none")) }}
sidecars:
  - name: metrics
    image: {{ quote $metrics.collector.image }}
    imagePullPolicy: {{ .root.Values.image.pullPolicy }}
    args: [--config=env:COLLECTOR_CONFIG]
    env:
      - name: COLLECTOR_CONFIG
        value: {{ dict "receivers" $receivers "exporters" $exporters "service" $service | toYaml | quote }}
    ports:
      - {name: metrics, containerPort: {{ int $metrics.port }}}
    {{- with $metrics.collector.resources }}
    resources: {{ toJson . }}
    {{- end }}
    {{- include "fluxmq.containerDefaults" . | nindent 4 }}
{{- end }}
{{- end }}
