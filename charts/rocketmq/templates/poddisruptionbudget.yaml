{{ include "rocketmq.podDisruptionBudget" . }}
