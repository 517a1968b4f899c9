{{ include "kafka.serviceAccount" . }}
