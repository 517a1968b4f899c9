{{/* This chart's parts of fluxmq.pod, which is in the library. Each takes `root` and `pool`. */}}

{{- define "fluxmq.container" -}}
{{- $ports := include "fluxmq.ports" .root | fromJson -}}
name: fluxmq
image: {{ printf "%s:%s" .root.Values.image.repository (include "fluxmq.tag" .root) | quote }}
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
