{{/* This chart's parts of kafka.pod, which is in the library. Each takes `root` and `pool`. */}}

{{- define "kafka.container" -}}
name: kafka
image: {{ include "kafka.imageReference" (dict "image" .root.Values.image "tag" (include "kafka.tag" .root)) | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
ports:
  {{- range .pool.ports }}
  - {name: {{ .name }}, containerPort: {{ .number }}}
  {{- end }}
  {{- if (.root.Values.metrics).enabled }}
  - {name: metrics, containerPort: {{ int .root.Values.metrics.port }}}
  {{- end }}
# No liveness probe, and no limit on the start: either would kill a broker in a long log recovery.
startupProbe:
  tcpSocket: {port: {{ (first .pool.ports).name }}}
  periodSeconds: 1
  failureThreshold: 1000000000
# Ready once it has caught up, so that the PodDisruptionBudget holds back a node drain until then.
readinessProbe:
  exec:
    command: [sh, /etc/brokerconfig/ready.sh]
  periodSeconds: 5
  timeoutSeconds: 20
{{- end }}

{{- define "kafka.env" -}}
# The image's own log directory is on the read-only root.
- name: LOG_DIR
  value: /tmp/logs
{{- with .pool.heap }}
{{- if regexMatch "^ *[0-9]" . }}
{{- fail (printf "heap: takes JVM options, not a size; write -Xms%s -Xmx%s" . .) }}
{{- end }}
- name: KAFKA_HEAP_OPTS
  value: {{ quote . }}
{{- end }}
{{- if (.root.Values.metrics).enabled }}
# Only the broker gets these. With KAFKA_OPTS, each tool in the pod would fail on the agent's port.
- name: KAFKA_SERVER_OPTS
  value: -javaagent:/opt/jmx-exporter/agent.jar={{ int .root.Values.metrics.port }}:/etc/jmx-exporter/config.yaml
{{- end }}
{{- end }}

{{- define "kafka.volumeMounts" -}}
- {name: data, mountPath: {{ .pool.storage.mountPath | default "/var/lib/kafka/data" | quote }}}
- {name: readiness, mountPath: /etc/brokerconfig-pod, readOnly: true}
- {name: tmp, mountPath: /tmp}
{{- if (.root.Values.tls).secretName }}
- {name: tls, mountPath: /etc/kafka-tls, readOnly: true}
{{- end }}
{{- if (.root.Values.metrics).enabled }}
- {name: jmx-exporter, mountPath: /opt/jmx-exporter, readOnly: true}
- {name: jmx-exporter-config, mountPath: /etc/jmx-exporter, readOnly: true}
{{- end }}
{{- end }}

{{- define "kafka.volumes" -}}
- name: readiness
  downwardAPI:
    items:
      - path: readiness
        fieldRef: {fieldPath: "metadata.annotations['brokerconfig.dev/readiness']"}
- name: tmp
  emptyDir: {}
{{- with (.root.Values.tls).secretName }}
- name: tls
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- if (.root.Values.metrics).enabled }}
- name: jmx-exporter
  emptyDir: {}
- name: jmx-exporter-config
  configMap: {name: {{ include "kafka.fullname" .root }}-jmx-exporter}
{{- end }}
{{- end }}

{{- define "kafka.exporter" -}}
{{- if (.root.Values.metrics).enabled }}
{{- include "kafka.checkMetricsPort" (dict "root" .root "taken" (untilStep 9092 9098 1)) }}
{{- $jmx := .root.Values.metrics.jmx }}
{{- if ne (empty $jmx.image) (empty $jmx.path) }}
{{- fail "metrics.jmx: image and path go together; set both, or neither to download the jar" }}
{{- end }}
{{- range .root.Values.env }}
{{- if eq .name "KAFKA_SERVER_OPTS" }}
{{- fail "env: KAFKA_SERVER_OPTS would replace the option that turns metrics on; move its value to KAFKA_OPTS" }}
{{- end }}
{{- end }}
initContainers:
  - name: jmx-exporter
    imagePullPolicy: {{ .root.Values.image.pullPolicy }}
    {{- if $jmx.image }}
    image: {{ quote $jmx.image }}
    command: [cp, {{ quote $jmx.path }}, /opt/jmx-exporter/agent.jar]
    {{- else }}
    image: {{ (include "kafka.container" . | fromYaml).image | quote }}
    command: [sh, -c, {{ .root.Files.Get "files/fetch-jmx-exporter.sh" | quote }}, fetch, {{ quote $jmx.url }}, {{ quote $jmx.sha256 }}]
    {{- end }}
    {{- /* The broker's own: they add nothing to the pod's, and keep its QoS class. */}}
    {{- with .pool.resources }}
    resources: {{ toJson . }}
    {{- end }}
    {{- include "kafka.containerDefaults" . | nindent 4 }}
    volumeMounts:
      - {name: jmx-exporter, mountPath: /opt/jmx-exporter}
      {{- if not $jmx.image }}
      - {name: data, mountPath: /data}
      {{- end }}
{{- end }}
{{- end }}
