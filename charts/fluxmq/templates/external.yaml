{{- if (.Values.external).enabled }}
{{- $external := .Values.external }}
{{- $exposed := list }}
{{- $open := list }}
{{- $ports := include "fluxmq.ports" . | fromJson }}
{{- range $ports.clients }}
{{- $open = append $open (printf "%d (%s)" (int .port) .name) }}
{{- if eq (int .port) (int $external.port) }}
{{- $exposed = append $exposed . }}
{{- end }}
{{- end }}
{{- if not $exposed }}
{{- fail (printf "external.port: no listener has the port %d; open one in config, or choose among: %s" (int $external.port) (join ", " $open)) }}
{{- end }}
{{- if and $external.hosts (ne (len $external.hosts) (int .Values.main.replicas)) }}
{{- fail (printf "external.hosts: give one name for each of the %d nodes, or none" (int .Values.main.replicas)) }}
{{- end }}
{{- if and (has (int $external.port | toString) $ports.anonymous) (ne $external.type "ClusterIP") (not $external.allowAnonymous) }}
{{- fail (printf "external: the listener on port %d has no login, so anyone who reaches the Services could read every queue; name an mtls listener in external.port, set auth.external.url in config, or, on a network that you trust, set external.allowAnonymous" (int $external.port)) }}
{{- end }}
{{- range $ordinal := until (int .Values.main.replicas) }}
{{- $pod := printf "%s-%d" (include "fluxmq.fullname" $) $ordinal }}
{{- $annotations := dict }}
{{- with $external.hosts }}
{{- $_ := set $annotations "external-dns.alpha.kubernetes.io/hostname" (index . $ordinal) }}
{{- end }}
---
{{ include "fluxmq.externalService" (dict "root" $ "pod" $pod "annotations" $annotations) }}
  ports:
    {{- toYaml $exposed | nindent 4 }}
{{- end }}
{{- end }}
