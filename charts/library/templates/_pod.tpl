{{/*
A pool's pod template. Takes `root` and `pool`, as do the four parts that each chart defines:
  broker.container      the container's name, image, ports and probes
  broker.env            its variables besides POD_NAME
  broker.volumeMounts   its mounts besides config and secrets; `data` is the StatefulSet's claim
  broker.volumes        the volumes besides config and secrets
A change in what this renders restarts every broker at the next upgrade of its chart.
*/}}
{{- define "broker.pod" -}}
{{- $values := .root.Values }}
{{- $pool := .pool }}
{{- $prefix := printf "%s-%s" .root.Release.Name $pool.name }}
{{- $selector := include "broker.poolSelector" . | fromYaml -}}
metadata:
  labels:
    {{- merge (dict) $selector ($pool.podLabels | default dict) ($values.podLabels | default dict) | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service named kafka or rocketmq would add KAFKA_* or ROCKETMQ_* variables, which the brokers read.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
  {{- $optional := dict
    "securityContext" $values.podSecurityContext
    "imagePullSecrets" $values.imagePullSecrets
    "serviceAccountName" $values.serviceAccountName
    "topologySpreadConstraints" $pool.topologySpreadConstraints
    "priorityClassName" $values.priorityClassName
    "dnsPolicy" $values.dnsPolicy
    "dnsConfig" $values.dnsConfig
    "nodeSelector" $pool.nodeSelector
    "tolerations" $pool.tolerations }}
  {{- range $field, $value := $optional }}
  {{- if $value }}
  {{- dict $field $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  affinity:
    {{- if $pool.affinity }}
    {{- toYaml $pool.affinity | nindent 4 }}
    {{- else }}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels:
                {{- toYaml $selector | nindent 16 }}
    {{- end }}
  containers:
    - {{ include "broker.container" . | indent 6 | trim }}
      command: [sh, /etc/brokerconfig/start.sh]
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        {{- with include "broker.env" . | trim }}
        {{- nindent 8 . }}
        {{- end }}
        {{- with $values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $pool.resources }}
      resources:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: config, mountPath: /etc/brokerconfig, readOnly: true}
        - {name: secrets, mountPath: /etc/brokerconfig-secrets, readOnly: true}
        {{- include "broker.volumeMounts" . | nindent 8 }}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ $prefix }}-config}
    - name: secrets
      secret: {secretName: {{ $prefix }}-secrets, optional: true}
    {{- include "broker.volumes" . | nindent 4 }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
