apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
{{ include "kafka.clusterMetadata" . }}
spec:
  engine: kafka
  version: {{ include "kafka.version" . | quote }}
  pools:
    {{- range $pool := include "kafka.pools" . | fromJsonArray }}
    - name: {{ $pool.name }}
      statefulSet: {{ quote $pool.statefulSet }}
      roles: {{ toJson $pool.roles }}
      firstId: {{ int $pool.firstId }}
      templateHash: {{ include "kafka.templateHash" (dict "root" $ "pool" $pool) | quote }}
      {{- /* A listener shows only the brokers that have it, and in this roll some still lack the new one. */}}
      {{- if and (eq (toString ($.Values.auth).stage) "open") (has "broker" $pool.roles) }}
      admin: {port: 9092}
      {{- end }}
      {{- $config := dict }}
      {{- include "kafka.addPoolConfig" (dict "root" $ "pool" $pool "into" $config) }}
      {{- if and ($.Values.external).enabled $.Values.external.hosts (has "broker" $pool.roles) }}
      {{- $external := include "kafka.externalListener" (dict "root" $ "pool" $pool) | fromJson }}
      {{- $config = mergeOverwrite (deepCopy $config) $external.config }}
      {{- end }}
      {{- /* Below the volume's root, whose lost+found Kafka would take for a broken partition. */}}
      {{- $declared := merge (deepCopy $config) ($.Values.config | default dict) }}
      {{- if and $pool.storage.mountPath (not (or (hasKey $declared "log.dirs") (hasKey $declared "log.dir") (hasKey $declared "log"))) }}
      {{- $_ := set $config "log.dirs" (printf "%s/log" (clean $pool.storage.mountPath)) }}
      {{- end }}
      {{- with $pool.rack }}
      {{- $config = merge (dict "broker.rack" .) $config }}
      {{- end }}
      {{- with $config }}
      config: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- $security := include "kafka.security" . | fromYaml }}
  {{- $spec := mergeOverwrite (omit $security "merged") (pick .Values "config" "allowUnknownKeys" "admin" "clients" "queueAccess" "rollout" "drift" "suspend" "drain" "balance" "features") }}
  {{- range $key, $value := $security.merged }}
  {{- $_ := set $spec.config $key $value }}
  {{- end }}
  {{- $_ := set $spec "reloadOn" (concat ($security.reloadOn | default list) (.Values.reloadOn | default list) | uniq) }}
  {{- include "kafka.specFields" $spec }}
