{{ include "fluxmq.serviceAccount" . }}
