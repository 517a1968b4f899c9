{{ include "fluxmq.podDisruptionBudget" . }}
