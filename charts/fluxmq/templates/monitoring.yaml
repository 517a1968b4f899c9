{{ include "fluxmq.monitoring" . }}
