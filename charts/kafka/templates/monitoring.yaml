{{ include "kafka.monitoring" . }}
