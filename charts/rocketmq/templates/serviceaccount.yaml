{{ include "rocketmq.serviceAccount" . }}
