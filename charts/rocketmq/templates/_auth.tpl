{{/* What `auth` adds to the BrokerCluster's spec, or why it does not go with the other values. */}}
{{- define "rocketmq.auth" -}}
{{- $auth := .Values.auth | default dict }}
{{- if and $auth.stage (not $auth.enabled) }}
{{- fail "auth.stage: it is a step towards auth.enabled; set that to true, or remove the stage" }}
{{- end }}
{{- if $auth.enabled }}
{{- if .Values.acl.secretName }}
{{- fail "auth.enabled: it generates the login that acl.secretName brings; remove one of the two. BrokerUsers work with either" }}
{{- end }}
{{- if (.Values.admin).auth }}
{{- fail "admin.auth: auth.enabled sets the operator's login; remove it" }}
{{- end }}
{{- $configs := dict "config" .Values.config "brokers.config" .Values.brokers.config }}
{{- range $index, $group := .Values.groups }}
{{- $_ := set $configs (printf "groups[%d].config" $index) $group.config }}
{{- end }}
{{- range $field, $config := $configs }}
{{- $nested := ($config).broker }}
{{- range keys ($config | default dict) (kindIs "map" $nested | ternary $nested dict) }}
{{- if regexMatch `^(broker\.)?(auth(entication|orization)(Enabled|Whitelist)|innerClientAuthenticationCredentials)$` . }}
{{- fail (printf "%s.%s: auth.enabled decides this key; remove it" $field .) }}
{{- end }}
{{- end }}
{{- end }}
{{- $secret := printf "%s-auth" (include "rocketmq.fullname" .) }}
config:
  innerClientAuthenticationCredentials:
    secretKeyRef: {name: {{ quote $secret }}, key: credentials.json}
  {{- if not $auth.stage }}
  authenticationEnabled: true
  authorizationEnabled: true
  {{- /* The brokers keep users before they ask for them, where the operator's defaults will look afterwards. */}}
  {{- else if eq .Values.engine "rocketmq-rust" }}
  authConfigPath: /var/lib/rocketmq/auth
  {{- else }}
  authenticationMetadataProvider: org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider
  authorizationMetadataProvider: org.apache.rocketmq.auth.authorization.provider.LocalAuthorizationMetadataProvider
  {{- end }}
admin:
  auth: {secretRef: {name: {{ quote $secret }}}, generate: true}
{{- with include "rocketmq.nameServers" . }}
clients:
  bootstrap: {{ splitList ";" . | toJson }}
{{- end }}
{{- end }}
{{- end }}
