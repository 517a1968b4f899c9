{{- if .Values.networkPolicy.enabled }}
{{- $ports := include "fluxmq.ports" . | fromJson }}
{{- $namespace := dict "matchLabels" (dict "kubernetes.io/metadata.name" .Values.networkPolicy.operator.namespace) }}
{{- $labels := .Values.networkPolicy.operator.podLabels }}
{{- $operator := list (dict "namespaceSelector" $namespace "podSelector" (dict "matchLabels" $labels)) }}
{{- /* Shards go by another name. All are admitted, since a label on the BrokerCluster moves it to any. */}}
{{- if eq (get $labels "app.kubernetes.io/name") "brokerconfig" }}
{{- $shards := merge (dict "app.kubernetes.io/name" "brokerconfig-shard") $labels }}
{{- $operator = append $operator (dict "namespaceSelector" $namespace "podSelector" (dict "matchLabels" $shards)) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "fluxmq.metadata" (dict "root" . "name" (include "fluxmq.fullname" .)) }}
spec:
  podSelector:
    matchLabels:
      {{- include "fluxmq.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "fluxmq.selector" . | nindent 14 }}
    - ports:
        - {port: {{ int $ports.admin }}}
      from:
        {{- toYaml $operator | nindent 8 }}
        {{- with .Values.networkPolicy.admins }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- if (.Values.metrics).enabled }}
    - ports:
        - {port: {{ int .Values.metrics.port }}}
      {{- with .Values.networkPolicy.scrapers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- /* A rule with no ports would open them all. */}}
    {{- if $ports.clients }}
    - ports:
        {{- range $ports.clients }}
        - {port: {{ int .port }}, protocol: {{ .protocol }}}
        {{- end }}
      {{- with .Values.networkPolicy.clients }}
      from:
        # The operator connects as a client, to see that a node still serves on a new limit.
        {{- concat $operator . | toYaml | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
