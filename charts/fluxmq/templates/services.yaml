apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "fluxmq.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # The nodes must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector:
    {{- include "fluxmq.selector" . | nindent 4 }}
  ports:
    - {name: etcd-peers, port: 2380}
{{- with (include "fluxmq.ports" . | fromJson).clients }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-clients
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "fluxmq.labels" $ | nindent 4 }}
spec:
  selector:
    {{- include "fluxmq.selector" $ | nindent 4 }}
  ports:
    {{- toYaml . | nindent 4 }}
{{- end }}
