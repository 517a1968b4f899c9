{{- range $pool := include "kafka.pools" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $pool.statefulSet }}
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
