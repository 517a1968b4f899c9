{{- range $pool := include "rocketmq.pools" . | fromJsonArray }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $pool.statefulSet }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "rocketmq.labels" $ | nindent 4 }}
spec:
  clusterIP: None
  # A pod must find itself and its peers before it is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "rocketmq.poolSelector" (dict "root" $ "pool" $pool) | nindent 4 }}
  ports:
    {{- range $pool.ports }}
    - {name: {{ .name }}, port: {{ .number }}}
    {{- end }}
{{- end }}
