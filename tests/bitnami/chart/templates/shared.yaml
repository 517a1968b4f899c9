{{- define "release.labels" -}}
app.kubernetes.io/name: kafka
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/part-of: kafka
{{- end }}
{{- $name := printf "%s-kafka" .Release.Name }}
{{- $labels := include "release.labels" . | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, labels: {{ toJson $labels }}}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-user-passwords, labels: {{ toJson $labels }}}
stringData: {client-passwords: cAnArYclient, inter-broker-password: cAnArYbroker, controller-password: cAnArYquorum}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-kraft, labels: {{ toJson $labels }}}
stringData: {cluster-id: c3RhbmQtaW4tY2x1c3RlcQ}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, labels: {{ toJson $labels }}}
spec:
  ports: [{name: tcp-client, port: 9092, targetPort: client}]
  selector:
    {{- toYaml $labels | nindent 4 }}
    {{- if .Values.controller.controllerOnly }}
    app.kubernetes.io/component: broker
    {{- end }}
