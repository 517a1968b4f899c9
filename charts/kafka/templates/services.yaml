{{- range $pool := include "kafka.pools" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $pool.serviceName }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "kafka.labels" $ | nindent 4 }}
spec:
  clusterIP: None
  # The nodes must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "kafka.poolSelector" (dict "root" $ "pool" $pool) | nindent 4 }}
  ports:
    {{- range $pool.ports }}
    - {name: {{ .name }}, port: {{ .number }}}
    {{- end }}
{{- end }}
{{- if .Values.racks }}
---
# For clients, who would otherwise have to choose a rack.
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kafka.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "kafka.selector" . | nindent 4 }}
    brokerconfig.dev/in-rack: "true"
  ports:
    - {name: broker, port: 9092}
{{- end }}
