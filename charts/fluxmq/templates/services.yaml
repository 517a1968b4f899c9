{{- $scope := dict "root" . }}
{{- include "fluxmq.setPool" $scope -}}
{{ include "fluxmq.headlessService" $scope }}
{{- $ports := include "fluxmq.ports" . | fromJson }}
{{- $service := .Values.service | default dict }}
{{- if and $ports.anonymous (ne ($service.type | default "ClusterIP") "ClusterIP") (not $service.allowAnonymous) }}
{{- fail (printf "service.type: it exposes every listener, and those on %s have no login; expose one listener with `external`, set auth.external.url in config, or, on a network that you trust, set service.allowAnonymous" (join ", " $ports.anonymous)) }}
{{- end }}
{{- with $ports.clients }}
---
apiVersion: v1
kind: Service
{{ include "fluxmq.service" (dict "root" $ "name" (printf "%s-clients" (include "fluxmq.fullname" $)) "settings" $service) }}
  selector:
    {{- include "fluxmq.selector" $ | nindent 4 }}
  ports:
    {{- toYaml . | nindent 4 }}
{{- end }}
