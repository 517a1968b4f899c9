{{- range include "kafka.pools" . | fromJsonArray }}
{{- $_ := set . "ports" (concat .ports (include "kafka.auth.ports" (dict "root" $ "pool" .) | fromJsonArray)) }}
---
{{ include "kafka.headlessService" (dict "root" $ "pool" . "settings" $.Values.service) }}
{{- end }}
{{- if .Values.racks }}
---
# For clients, who would otherwise have to choose a rack.
apiVersion: v1
kind: Service
{{ include "kafka.service" (dict "root" . "name" (include "kafka.fullname" .) "settings" .Values.service "headless" true) }}
  selector:
    {{- include "kafka.selector" . | nindent 4 }}
    brokerconfig.dev/in-rack: "true"
  ports:
    - {name: broker, port: 9092}
    {{- if (.Values.auth).enabled }}
    - {name: sasl, port: 9096}
    {{- end }}
{{- end }}
