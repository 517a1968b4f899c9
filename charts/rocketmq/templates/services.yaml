{{- range include "rocketmq.pools" . | fromJsonArray }}
---
{{ include "rocketmq.headlessService" (dict "root" $ "pool" . "settings" $.Values.service) }}
{{- end }}
