{{/*
A pool's pod template. Takes `root` and `pool`, as do the five parts that each chart defines:
  broker.container      the container's name, image, ports and probes
  broker.env            its variables besides POD_NAME
  broker.volumeMounts   its mounts besides config and secrets; `data` is the StatefulSet's claim
  broker.volumes        the volumes besides config and secrets
  broker.exporter       the `initContainers` and `sidecars` that its metrics need
A change in what this renders restarts every broker at the next upgrade of its chart.
*/}}
{{- define "broker.pod" -}}
{{- $values := .root.Values }}
{{- $pool := .pool }}
{{- $prefix := printf "%s-%s" (include "broker.fullname" .root) $pool.name }}
{{- $selector := include "broker.poolSelector" . | fromYaml }}
{{- $others := dict }}
{{- $taken := list (include "broker.container" . | fromYaml).name }}
{{- $exporter := include "broker.exporter" . | fromYaml }}
{{- range $field := list "initContainers" "sidecars" }}
{{- $containers := concat (get $exporter $field | default list) (get $values $field | default list) (get $pool $field | default list) }}
{{- range $containers }}
{{- if has .name $taken }}
{{- fail (printf "%s: the pods of %s have another container called %s; choose another name" $field $pool.name .name) }}
{{- end }}
{{- $taken = append $taken .name }}
{{- end }}
{{- $_ := set $others $field $containers }}
{{- end }}
{{- /* Kubernetes takes a constraint with no selector, counts no pod for it, and spreads nothing. */}}
{{- $spread := list }}
{{- range $pool.topologySpreadConstraints | default $values.topologySpreadConstraints }}
{{- $spread = append $spread (hasKey . "labelSelector" | ternary . (merge (dict "labelSelector" (dict "matchLabels" $selector)) .)) }}
{{- end -}}
metadata:
  labels:
    {{- merge (dict) $selector ($pool.podLabels | default dict) ($values.podLabels | default dict) ($values.commonLabels | default dict) | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  automountServiceAccountToken: {{ ($values.serviceAccount).automountServiceAccountToken | default false }}
  # A Service named kafka or rocketmq would add KAFKA_* or ROCKETMQ_* variables, which the brokers read.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
  {{- $optional := dict
    "securityContext" $values.podSecurityContext
    "imagePullSecrets" $values.imagePullSecrets
    "serviceAccountName" (include "broker.serviceAccountName" .root)
    "initContainers" $others.initContainers
    "topologySpreadConstraints" $spread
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
      {{- range $part := list "requests" "limits" }}
      {{- $memory := toString (get (get $pool.resources $part | default dict) "memory") }}
      {{- if regexMatch "^[0-9]{1,6}m$" $memory }}
      {{- fail (printf "resources.%s.memory: %s means thousandths of a byte; write %sMi" $part $memory (trimSuffix "m" $memory)) }}
      {{- end }}
      {{- end }}
      resources:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- include "broker.containerDefaults" . | nindent 6 }}
      volumeMounts:
        - {name: config, mountPath: /etc/brokerconfig, readOnly: true}
        - {name: secrets, mountPath: /etc/brokerconfig-secrets, readOnly: true}
        {{- include "broker.volumeMounts" . | nindent 8 }}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- with $others.sidecars }}
    {{- toYaml . | nindent 4 }}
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

{{/* For each container that the chart itself defines. */}}
{{- define "broker.containerDefaults" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Takes `image`, the value, and `tag`. The tag stays beside a digest, since the operator reads the version from it. */}}
{{- define "broker.imageReference" -}}
{{ list (printf "%s:%s" .image.repository .tag) .image.digest | compact | join "@" }}
{{- end }}
