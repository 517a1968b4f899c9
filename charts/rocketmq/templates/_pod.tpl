{{/* This chart's parts of rocketmq.pod, which is in the library. Each takes `root` and `pool`. */}}

{{- define "rocketmq.container" -}}
name: {{ .pool.role }}
image: {{ include "rocketmq.image" (dict "root" .root "role" .pool.role) | quote }}
imagePullPolicy: {{ .root.Values.images.pullPolicy }}
ports:
  {{- range .pool.ports }}
  - {name: {{ .name }}, containerPort: {{ .number }}}
  {{- end }}
  {{- if and (.root.Values.metrics).enabled (ne .pool.role "nameserver") }}
  - {name: metrics, containerPort: {{ int .root.Values.metrics.port }}}
  {{- end }}
# No liveness probe: it would kill a broker in the middle of a long recovery.
readinessProbe:
  tcpSocket: {port: {{ (first .pool.ports).name }}}
  periodSeconds: 2
{{- end }}

{{- define "rocketmq.env" -}}
{{- if eq .root.Values.engine "rocketmq-rust" }}
# Whoever reaches this port can stop the process, with a POST to /drainz.
- name: ROCKETMQ_HEALTH_BIND_ADDR
  value: 127.0.0.1:8088
{{- end }}
{{- with include "rocketmq.javaOptions" . }}
- name: JAVA_OPT_EXT
  value: {{ quote . }}
{{- end }}
{{- end }}

{{- define "rocketmq.volumeMounts" -}}
- {name: data, mountPath: /var/lib/rocketmq}
- {name: tmp, mountPath: /tmp}
{{- if (.root.Values.tls).secretName }}
- {name: rocketmq-tls, mountPath: /etc/rocketmq, readOnly: true}
{{- end }}
{{- end }}

{{- define "rocketmq.volumes" -}}
- name: tmp
  emptyDir: {}
{{- if (.root.Values.tls).secretName }}
- name: rocketmq-tls
  projected:
    sources:
      - configMap: {name: {{ include "rocketmq.fullname" .root }}-tls-properties}
      - secret: {name: {{ quote .root.Values.tls.secretName }}}
{{- end }}
{{- end }}

{{/* The exporter is in the broker. */}}
{{- define "rocketmq.exporter" -}}
{{- end }}
