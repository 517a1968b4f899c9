{{- range include "kafka.pools" . | fromJsonArray }}
---
{{ include "kafka.statefulSet" (dict "root" $ "pool" .) }}
{{- end }}
