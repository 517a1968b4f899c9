{{/* A pool's pod template. Takes `root` and `pool`. */}}
{{- define "rocketmq.pod" -}}
{{- $values := .root.Values }}
{{- $pool := .pool }}
{{- $prefix := printf "%s-%s" .root.Release.Name $pool.name }}
{{- $selector := include "rocketmq.poolSelector" . | fromYaml -}}
metadata:
  labels:
    {{- merge (dict) $selector $values.podLabels | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  # A Service named rocketmq would add ROCKETMQ_* variables, which the brokers read.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
  {{- $optional := dict
    "securityContext" $values.podSecurityContext
    "imagePullSecrets" $values.imagePullSecrets
    "priorityClassName" $values.priorityClassName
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
    - name: {{ $pool.role }}
      image: {{ include "rocketmq.image" (dict "root" .root "role" $pool.role) | quote }}
      imagePullPolicy: {{ $values.images.pullPolicy }}
      command: [sh, /etc/brokerconfig/start.sh]
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        {{- if eq $values.engine "rocketmq-rust" }}
        # Whoever reaches this port can stop the process, with a POST to /drainz.
        - name: ROCKETMQ_HEALTH_BIND_ADDR
          value: 127.0.0.1:8088
        {{- end }}
        {{- with include "rocketmq.javaOptions" . }}
        - name: JAVA_OPT_EXT
          value: {{ quote . }}
        {{- end }}
        {{- with $values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        {{- range $pool.ports }}
        - {name: {{ .name }}, containerPort: {{ .number }}}
        {{- end }}
      # No liveness probe: it would kill a broker in the middle of a long recovery.
      readinessProbe:
        tcpSocket: {port: {{ (first $pool.ports).name }}}
        periodSeconds: 2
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
        - {name: data, mountPath: /var/lib/rocketmq}
        - {name: tmp, mountPath: /tmp}
        {{- if ($values.tls).secretName }}
        - {name: rocketmq-tls, mountPath: /etc/rocketmq, readOnly: true}
        {{- end }}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ $prefix }}-config}
    - name: secrets
      secret: {secretName: {{ $prefix }}-secrets, optional: true}
    - name: tmp
      emptyDir: {}
    {{- if ($values.tls).secretName }}
    - name: rocketmq-tls
      projected:
        sources:
          - configMap: {name: {{ .root.Release.Name }}-tls-properties}
          - secret: {name: {{ quote $values.tls.secretName }}}
    {{- end }}
    {{- with $values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
