{{- if (.Values.external).enabled }}
{{- $external := .Values.external }}
{{- $onNodes := eq $external.type "NodePort" }}
{{- if and $onNodes (eq (int $external.port) 9094) }}
{{- fail "external.port: with NodePort, set it to the first of your node ports, such as 30000" }}
{{- end }}
{{- $brokers := list }}
{{- $pods := list }}
{{- range $pool := include "kafka.pools" . | fromJsonArray }}
{{- range $ordinal := until (has "broker" $pool.roles | ternary (int $pool.replicas) 0) }}
{{- $pod := printf "%s-%d" $pool.statefulSet $ordinal }}
{{- /* By id, so that a pool can grow and no other broker's port moves. */}}
{{- $port := add $external.port ($onNodes | ternary (add $pool.firstId $ordinal) 0) }}
{{- $brokers = append $brokers (dict "pod" $pod "pool" $pool "port" $port) }}
{{- $pods = append $pods $pod }}
{{- end }}
{{- end }}
{{- $hosts := $external.hosts | default list }}
{{- $shared := and $onNodes (eq (len $hosts) 1) }}
{{- if and $hosts (not $shared) (or (ne (len $hosts) (len $pods)) (and (not $onNodes) (ne (len (uniq $hosts)) (len $hosts)))) }}
{{- fail (printf "external.hosts: give each broker a host of its own, in this order: %s" (join ", " $pods)) }}
{{- end }}
{{- range $index, $broker := $brokers }}
---
{{ include "kafka.externalService" (dict "root" $ "pod" .pod) }}
  # A broker can lead partitions before its probe has passed, and while it hands them over.
  publishNotReadyAddresses: true
  ports:
    - name: external
      port: {{ .port }}
      targetPort: 9095
      {{- if $onNodes }}
      nodePort: {{ .port }}
      {{- end }}
{{- if $hosts }}
{{- $host := index $hosts ($shared | ternary 0 $index) }}
{{- $address := printf (contains ":" $host | ternary "EXTERNAL://[%s]:%d" "EXTERNAL://%s:%d") $host .port }}
{{- $listener := include "kafka.externalListener" (dict "root" $ "pool" .pool) | fromJson }}
---
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
{{ include "kafka.metadata" (dict "root" $ "name" (printf "%s-external" .pod)) }}
spec:
  clusterRef: {name: {{ quote (include "kafka.fullname" $) }}}
  target:
    brokers: [{{ .pod }}]
  config:
    advertised.listeners: {{ append $listener.advertised $address | join "," | quote }}
{{- end }}
{{- end }}
{{- end }}
