{{- if .Values.networkPolicy.enabled }}
{{- $ports := include "fluxmq.ports" . | fromJson }}
{{- $operator := dict
  "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .Values.networkPolicy.operator.namespace))
  "podSelector" (dict "matchLabels" .Values.networkPolicy.operator.podLabels) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "fluxmq.labels" . | nindent 4 }}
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
        - {{ toJson $operator }}
        {{- with .Values.networkPolicy.admins }}
        {{- toYaml . | nindent 8 }}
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
        - {{ toJson $operator }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
