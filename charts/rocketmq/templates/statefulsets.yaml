{{- range include "rocketmq.pools" . | fromJsonArray }}
---
{{ include "rocketmq.statefulSet" (dict "root" $ "pool" .) }}
{{- end }}
