{{- if (.Values.external).enabled }}
{{- $external := .Values.external }}
{{- if eq $external.type "NodePort" }}
{{- fail "external.type: each broker advertises the one port that all listen on, which NodePorts cannot share; use LoadBalancer, or ClusterIP behind a router" }}
{{- end }}
{{- if and (eq $external.type "LoadBalancer") (not $external.allowAnonymous) }}
{{- fail "external: a name server has no login, so anyone who reaches the Services could change the routes; keep the load balancers on a private network with external.annotations, and then set external.allowAnonymous" }}
{{- end }}
{{- $brokers := list }}
{{- range $pool := include "rocketmq.pools" . | fromJsonArray }}
{{- range $ordinal := until (eq $pool.role "controller" | ternary 0 (int $pool.replicas)) }}
{{- $pod := printf "%s-%d" $pool.statefulSet $ordinal }}
{{- if eq $pool.role "broker" }}
{{- $brokers = append $brokers $pod }}
{{- end }}
---
{{ include "rocketmq.externalService" (dict "root" $ "pod" $pod) }}
  # A broker is in the routes before its probe has passed.
  publishNotReadyAddresses: true
  ports:
    - {name: remoting, port: {{ int (first $pool.ports).number }}}
{{- end }}
{{- end }}
{{- if and $external.hosts (or (ne (len $external.hosts) (len $brokers)) (ne (len (uniq $external.hosts)) (len $brokers))) }}
{{- fail (printf "external.hosts: give each broker a host of its own, in this order: %s" (join ", " $brokers)) }}
{{- end }}
{{- range $index, $host := $external.hosts }}
---
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
{{ include "rocketmq.metadata" (dict "root" $ "name" (printf "%s-external" (index $brokers $index))) }}
spec:
  clusterRef: {name: {{ quote (include "rocketmq.fullname" $) }}}
  target:
    brokers: [{{ index $brokers $index }}]
  config:
    brokerIP1: {{ quote $host }}
{{- end }}
{{- end }}
