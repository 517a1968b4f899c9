{{- if (.Values.tls).secretName }}
{{- if and (eq .Values.engine "rocketmq-rust") (eq .Values.tls.mode "require") }}
{{- fail "tls.mode: Rust brokers dial name servers and masters without TLS, so they cannot require it; set prefer, which also lets clients in without TLS" }}
{{- end }}
{{- range .Values.env }}
{{- if eq .name "JAVA_OPT_EXT" }}
{{- fail "env: JAVA_OPT_EXT would replace the options that turn TLS on; move its value to each pool's javaOptions" }}
{{- end }}
{{- end }}
# Every role of both engines reads this file, from /etc/rocketmq.
apiVersion: v1
kind: ConfigMap
{{ include "rocketmq.metadata" (dict "root" . "name" (printf "%s-tls-properties" (include "rocketmq.fullname" .))) }}
data:
  tls.properties: |
    tls.test.mode.enable=false
    tls.server.certPath=/etc/rocketmq/tls.crt
    tls.server.keyPath=/etc/rocketmq/tls.key
    tls.client.authServer=true
    tls.client.trustCertPath=/etc/rocketmq/ca.crt
{{- end }}
