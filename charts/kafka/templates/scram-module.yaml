{{- if and .Values.sasl.secretName .Values.sasl.scram }}
# This holds no secret, but Kafka counts every JAAS line as one.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-scram-module
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "kafka.labels" . | nindent 4 }}
    brokerconfig.dev/readable: "true"
data:
  jaas.conf: {{ b64enc "org.apache.kafka.common.security.scram.ScramLoginModule required;" }}
{{- end }}
