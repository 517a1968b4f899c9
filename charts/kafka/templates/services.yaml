{{- range include "kafka.pools" . | fromJsonArray }}
---
{{ include "kafka.headlessService" (dict "root" $ "pool" .) }}
{{- end }}
{{- if .Values.racks }}
---
# For clients, who would otherwise have to choose a rack.
apiVersion: v1
kind: Service
{{ include "kafka.metadata" (dict "root" . "name" .Release.Name) }}
spec:
  clusterIP: None
  selector:
    {{- include "kafka.selector" . | nindent 4 }}
    brokerconfig.dev/in-rack: "true"
  ports:
    - {name: broker, port: 9092}
{{- end }}
