{{ include "rocketmq.monitoring" . }}
