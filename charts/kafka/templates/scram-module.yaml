{{- if or (.Values.auth).enabled (and (.Values.sasl).secretName (.Values.sasl).scram) }}
# This holds no secret, but Kafka counts every JAAS line as one.
apiVersion: v1
kind: Secret
{{ include "kafka.metadata" (dict "root" . "name" (printf "%s-scram-module" (include "kafka.fullname" .)) "labels" (dict "brokerconfig.dev/readable" "true")) }}
data:
  jaas.conf: {{ b64enc "org.apache.kafka.common.security.scram.ScramLoginModule required;" }}
{{- end }}
