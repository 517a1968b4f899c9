{{/* A listener's key and trust stores. Takes `listener` and `tls`. */}}
{{- define "kafka.stores" -}}
listener.name.{{ .listener }}.ssl.keystore.type: PEM
listener.name.{{ .listener }}.ssl.keystore.location: /etc/kafka-tls/{{ .tls.keystoreKey }}
listener.name.{{ .listener }}.ssl.truststore.type: PEM
listener.name.{{ .listener }}.ssl.truststore.location: /etc/kafka-tls/ca.crt
{{- end }}

{{/* What `auth`, `tls` and `sasl` add to the BrokerCluster's spec. They cover brokers and controllers alike. */}}
{{- define "kafka.security" -}}
{{- include "kafka.auth.check" . }}
{{- $tls := .Values.tls | default dict }}
{{- $sasl := .Values.sasl | default dict }}
{{- $protocol := printf "%s%s" ($sasl.secretName | empty | ternary "" "SASL_") ($tls.secretName | empty | ternary "PLAINTEXT" "SSL") }}
{{- if (.Values.auth).enabled }}
{{- include "kafka.auth" . }}
{{- else if ne $protocol "PLAINTEXT" }}
config:
  security.inter.broker.protocol: {{ $protocol }}
  listener.security.protocol.map: {{ printf "%s:%s,CONTROLLER:%s" $protocol $protocol $protocol }}
  {{- if $tls.secretName }}
  {{- range $listener := list (lower $protocol) "controller" }}
  {{- include "kafka.stores" (dict "listener" $listener "tls" $tls) | nindent 2 }}
  {{- end }}
  {{- end }}
  {{- if $sasl.secretName }}
  sasl.mechanism.inter.broker.protocol: PLAIN
  sasl.mechanism.controller.protocol: PLAIN
  sasl.enabled.mechanisms: {{ prepend ($sasl.scram | default list) "PLAIN" | toJson }}
  listener.name.controller.sasl.enabled.mechanisms: PLAIN
  {{- range $listener := list (lower $protocol) "controller" }}
  listener.name.{{ $listener }}.plain.sasl.jaas.config:
    secretKeyRef: {name: {{ quote $sasl.secretName }}, key: jaas.conf}
  {{- end }}
  {{- range $sasl.scram }}
  listener.name.{{ lower $protocol }}.{{ lower . }}.sasl.jaas.config:
    secretKeyRef: {name: {{ include "kafka.fullname" $ }}-scram-module, key: jaas.conf}
  {{- end }}
  {{- end }}
admin:
  {{- with $tls.secretName }}
  tls: {caSecretRef: {name: {{ quote . }}}}
  {{- end }}
  {{- with $sasl.secretName }}
  auth: {mechanism: PLAIN, secretRef: {name: {{ quote . }}}}
  {{- end }}
{{- with $tls.secretName }}
reloadOn: [{{ quote . }}]
{{- end }}
{{- end }}
{{- end }}
