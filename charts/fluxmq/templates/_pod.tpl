{{- define "fluxmq.pod" -}}
{{- $selector := include "fluxmq.selector" . | fromYaml }}
{{- $ports := include "fluxmq.ports" . | fromJson -}}
metadata:
  labels:
    {{- merge (dict) $selector .Values.podLabels | toYaml | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
  {{- $optional := dict
    "securityContext" .Values.podSecurityContext
    "imagePullSecrets" .Values.imagePullSecrets
    "priorityClassName" .Values.priorityClassName
    "nodeSelector" .Values.main.nodeSelector
    "tolerations" .Values.main.tolerations }}
  {{- range $field, $value := $optional }}
  {{- if $value }}
  {{- dict $field $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  affinity:
    {{- if .Values.main.affinity }}
    {{- toYaml .Values.main.affinity | nindent 4 }}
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
    - name: fluxmq
      image: {{ printf "%s:%s" .Values.image.repository (include "fluxmq.tag" .) | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [sh, /etc/brokerconfig/start.sh]
      env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        - name: POD_IP
          valueFrom:
            fieldRef: {fieldPath: status.podIP}
        {{- with .Values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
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
      {{- with .Values.main.resources }}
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
        - {name: data, mountPath: /var/lib/fluxmq}
        - {name: tmp, mountPath: /tmp}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ .Release.Name }}-main-config}
    - name: secrets
      secret: {secretName: {{ .Release.Name }}-main-secrets, optional: true}
    # In memory, since the broker's copy of its file has the secrets filled in.
    - name: tmp
      emptyDir: {medium: Memory}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
