{{/* This chart's parts of kafka.pod, which is in the library. Each takes `root` and `pool`. */}}

{{- define "kafka.container" -}}
name: kafka
image: {{ printf "%s:%s" .root.Values.image.repository (include "kafka.tag" .root) | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
ports:
  {{- range .pool.ports }}
  - {name: {{ .name }}, containerPort: {{ .number }}}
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
- name: KAFKA_HEAP_OPTS
  value: {{ quote . }}
{{- end }}
{{- end }}

{{- define "kafka.volumeMounts" -}}
- {name: data, mountPath: {{ .pool.storage.mountPath | default "/var/lib/kafka/data" | quote }}}
- {name: readiness, mountPath: /etc/brokerconfig-pod, readOnly: true}
- {name: tmp, mountPath: /tmp}
{{- if (.root.Values.tls).secretName }}
- {name: tls, mountPath: /etc/kafka-tls, readOnly: true}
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
{{- end }}
