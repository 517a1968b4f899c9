{{- if .Values.networkPolicy.enabled }}
{{- $ports := include "fluxmq.ports" . | fromJson }}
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
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .Values.networkPolicy.operator.namespace }}
          podSelector:
            matchLabels:
              {{- toYaml .Values.networkPolicy.operator.podLabels | nindent 14 }}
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
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
