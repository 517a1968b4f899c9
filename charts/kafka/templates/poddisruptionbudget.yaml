{{ include "kafka.podDisruptionBudget" . }}
