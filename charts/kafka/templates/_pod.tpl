{{/* A pool's pod template. Takes `root` and `pool`. */}}
{{- define "kafka.pod" -}}
{{- $values := .root.Values }}
{{- $pool := .pool }}
{{- $prefix := printf "%s-%s" .root.Release.Name $pool.name }}
{{- $selector := include "kafka.poolSelector" . | fromYaml -}}
metadata:
  labels:
    {{- merge (dict) $selector $values.podLabels | toYaml | nindent 4 }}
    {{- if $pool.rack }}
    brokerconfig.dev/in-rack: "true"
    {{- end }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service named kafka would add KAFKA_* variables, which Kafka's scripts read.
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
    - name: kafka
      image: {{ printf "%s:%s" $values.image.repository (include "kafka.tag" .root) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: [sh, /etc/brokerconfig/start.sh]
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        # The image's own log directory is on the read-only root.
        - name: LOG_DIR
          value: /tmp/logs
        {{- with $pool.heap }}
        - name: KAFKA_HEAP_OPTS
          value: {{ quote . }}
        {{- end }}
        {{- with $values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        {{- range $pool.ports }}
        - {name: {{ .name }}, containerPort: {{ .number }}}
        {{- end }}
      # No liveness probe, and no limit on the start: either would kill a broker in a long log recovery.
      startupProbe:
        tcpSocket: {port: {{ (first $pool.ports).name }}}
        periodSeconds: 1
        failureThreshold: 1000000000
      # Ready once it has caught up, so that the budget holds back a node drain until then.
      readinessProbe:
        exec:
          command: [sh, /etc/brokerconfig/ready.sh]
        periodSeconds: 5
        timeoutSeconds: 20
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
        - {name: data, mountPath: {{ $pool.storage.mountPath | default "/var/lib/kafka/data" | quote }}}
        - {name: readiness, mountPath: /etc/brokerconfig-pod, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if $values.tls.secretName }}
        - {name: tls, mountPath: /etc/kafka-tls, readOnly: true}
        {{- end }}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ $prefix }}-config}
    - name: secrets
      secret: {secretName: {{ $prefix }}-secrets, optional: true}
    - name: readiness
      downwardAPI:
        items:
          - path: readiness
            fieldRef: {fieldPath: "metadata.annotations['brokerconfig.dev/readiness']"}
    - name: tmp
      emptyDir: {}
    {{- with $values.tls.secretName }}
    - name: tls
      secret: {secretName: {{ quote . }}}
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
