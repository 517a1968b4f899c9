{{- if (.Values.metrics).enabled }}
# The agent reads this file again when it changes, so it is not part of the pod's hash.
apiVersion: v1
kind: ConfigMap
{{ include "kafka.metadata" (dict "root" . "name" (printf "%s-jmx-exporter" (include "kafka.fullname" .))) }}
data:
  {{- $own := .Values.metrics.jmx.config }}
  config.yaml: {{ empty $own | ternary (.Files.Get "files/jmx-exporter.yaml") (toYaml $own) | quote }}
{{- end }}
