apiVersion: v1
kind: Service
metadata:
  name: {{ include "brokerconfig.name" . }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "brokerconfig.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
