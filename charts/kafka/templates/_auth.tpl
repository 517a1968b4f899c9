{{/*
`auth`. Applications, nodes and the operator log in on port 9096, and the quorum on 9097. A running cluster keeps
9092 and 9093 as they were until the last stage, which leaves 9092 to SCRAM, since the pods' probe needs that port.
*/}}

{{/* The listener that takes no login, during a migration. */}}
{{- define "kafka.auth.anonymous" -}}
{{ .Values.auth.migrateFrom | default ((.Values.tls).secretName | empty | ternary "PLAINTEXT" "SSL") }}
{{- end }}

{{/* A pool's `listeners`. Takes `root` and `pool`. */}}
{{- define "kafka.auth.listeners" -}}
{{- $stage := .root.Values.auth.stage }}
{{- $listeners := list }}
{{- if has "broker" .pool.roles }}
{{- $listeners = list (printf "%s://:9092" (empty $stage | ternary "SCRAM" (include "kafka.auth.anonymous" .root))) "SASL://:9096" }}
{{- end }}
{{- if has "controller" .pool.roles }}
{{- $listeners = concat $listeners (empty $stage | ternary list (list "CONTROLLER://:9093")) (list "CONTROLLER_9097://:9097") }}
{{- end }}
{{- join "," $listeners }}
{{- end }}

{{/* The ports that `auth` adds to a pool's Service, as a JSON array. Takes `root` and `pool`. */}}
{{- define "kafka.auth.ports" -}}
{{- $ports := dict "broker" (dict "name" "sasl" "number" 9096) "controller" (dict "name" "controller-sasl" "number" 9097) }}
{{- $own := list }}
{{- range (.root.Values.auth).enabled | default false | ternary .pool.roles list }}
{{- if ne (first $.pool.ports).name (get $ports .).name }}
{{- $own = append $own (get $ports .) }}
{{- end }}
{{- end }}
{{- toJson $own }}
{{- end }}

{{/* What does not go with `auth`. It prints nothing. */}}
{{- define "kafka.auth.check" -}}
{{- $auth := .Values.auth | default dict }}
{{- if and $auth.stage (not $auth.enabled) }}
{{- fail "auth.stage: it is a step towards auth.enabled; set that to true, or remove the stage" }}
{{- end }}
{{- if $auth.enabled }}
{{- if or (.Values.sasl).secretName (.Values.sasl).scram }}
{{- fail "auth.enabled: it generates the logins that `sasl` brings; remove one of the two. BrokerUsers work with `sasl` too, given sasl.scram and an authorizer" }}
{{- end }}
{{- if or (.Values.admin).auth (.Values.admin).port }}
{{- fail "admin: auth.enabled sets the operator's login and port; remove admin.auth and admin.port" }}
{{- end }}
{{- if and $auth.stage (.Values.external).enabled (.Values.external).hosts }}
{{- fail "auth.stage: `external` has one port, so its clients cannot move to a login one by one; empty external.hosts until the stage is removed" }}
{{- end }}
{{- if and $auth.stage (eq (toString $auth.migrateFrom) "SSL") (not (.Values.tls).secretName) }}
{{- fail "auth.migrateFrom: SSL needs tls.secretName; set that, or PLAINTEXT" }}
{{- end }}
{{- $ours := `listeners|controller\.listener\.names|inter\.broker\.listener\.name|security\.inter\.broker\.protocol|authorizer\.class\.name|allow\.everyone\.if\.no\.acl\.found|sasl\.(enabled\.mechanisms|mechanism\..+)` }}
{{- range $field, $config := dict "config" .Values.config "main.config" .Values.main.config "controllers.config" .Values.controllers.config }}
{{- range $key, $value := $config }}
{{- if regexMatch (printf "^(%s)$" $ours) $key }}
{{- fail (printf "%s.%s: auth.enabled sets this key; remove it" $field $key) }}
{{- else if and (kindIs "map" $value) (not (hasKey $value "secretKeyRef")) (regexMatch `^(listener|controller|inter|security|authorizer|allow|super|sasl|ssl)(\.|$)` $key) }}
{{- fail (printf "%s.%s: with auth.enabled the chart must read these keys; write each with its full name" $field $key) }}
{{- else if and (ne $field "config") (has $key (list "super.users" "listener.security.protocol.map")) }}
{{- fail (printf "%s.%s: auth.enabled adds to this key, for all pools; move it to config" $field $key) }}
{{- else if and $auth.stage (hasSuffix "ssl.client.auth" $key) (ne (toString $value) "none") }}
{{- fail (printf "%s.%s: auth.stage keeps only anonymous clients working, and would deny those with a certificate; remove the key first" $field $key) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* What `auth` adds to the BrokerCluster's spec. `merged` has the keys that include the user's own value. */}}
{{- define "kafka.auth" -}}
{{- $stage := .Values.auth.stage | default "" }}
{{- $tls := .Values.tls | default dict }}
{{- $config := .Values.config | default dict }}
{{- $protocol := empty $tls.secretName | ternary "SASL_PLAINTEXT" "SASL_SSL" }}
{{- $anonymous := include "kafka.auth.anonymous" . }}
{{- $secret := printf "%s-auth" (include "kafka.fullname" .) }}

{{- $protocols := dict "SASL" $protocol "CONTROLLER_9097" $protocol }}
{{- $superUsers := list "User:cluster-admin" }}
{{- $declared := dict }}
{{- range get $config "listener.security.protocol.map" | include "kafka.items" | fromJsonArray }}
{{- $_ := set $declared (splitList ":" . | first | upper) (splitList ":" . | last | upper) }}
{{- end }}
{{- if $stage }}
{{- /* A cluster that moved to TLS while it ran may have kept a plain controller listener. */}}
{{- $_ := merge $protocols (dict $anonymous $anonymous "CONTROLLER" ($declared.CONTROLLER | default $anonymous)) }}
{{- $superUsers = append $superUsers "User:ANONYMOUS" }}
{{- else }}
{{- $_ := set $protocols "SCRAM" $protocol }}
{{- end }}
{{- with $declared.EXTERNAL }}
{{- if not (hasPrefix "SASL_" .) }}
{{- fail (printf "config.listener.security.protocol.map: with auth.enabled every listener takes a login; remove EXTERNAL:%s" .) }}
{{- end }}
{{- $_ := set $protocols "EXTERNAL" . }}
{{- end }}
{{- $map := list }}
{{- range $listener, $its := $protocols }}
{{- $map = append $map (printf "%s:%s" $listener $its) }}
{{- end }}
{{- $superUsers = concat $superUsers (regexSplit `\s*;\s*` (get $config "super.users" | toString | trim) -1) | compact | uniq }}
merged:
  listener.security.protocol.map: {{ join "," $map }}
  super.users: {{ join ";" $superUsers | quote }}
config:
  authorizer.class.name: org.apache.kafka.metadata.authorizer.StandardAuthorizer
  inter.broker.listener.name: {{ eq $stage "open" | ternary $anonymous "SASL" }}
  controller.listener.names: {{ get (dict "open" "CONTROLLER,CONTROLLER_9097" "nodes" "CONTROLLER_9097,CONTROLLER") $stage | default "CONTROLLER_9097" }}
  sasl.mechanism.inter.broker.protocol: PLAIN
  sasl.mechanism.controller.protocol: PLAIN
  sasl.enabled.mechanisms: [PLAIN, SCRAM-SHA-512]
  listener.name.controller_9097.sasl.enabled.mechanisms: PLAIN
  {{- range list "sasl" "controller_9097" }}
  listener.name.{{ . }}.plain.sasl.jaas.config:
    secretKeyRef: {name: {{ quote $secret }}, key: jaas.conf}
  {{- end }}
  {{- range empty $stage | ternary (list "sasl" "scram") (list "sasl") }}
  listener.name.{{ . }}.scram-sha-512.sasl.jaas.config:
    secretKeyRef: {name: {{ include "kafka.fullname" $ }}-scram-module, key: jaas.conf}
  {{- end }}
  {{- if not $stage }}
  listener.name.scram.sasl.enabled.mechanisms: SCRAM-SHA-512
  {{- end }}
  {{- range $listener, $its := omit $protocols "EXTERNAL" }}
  {{- if and $tls.secretName (hasSuffix "SSL" $its) }}
  {{- include "kafka.stores" (dict "listener" (lower $listener) "tls" $tls) | nindent 2 }}
  {{- end }}
  {{- end }}
admin:
  auth: {mechanism: PLAIN, secretRef: {name: {{ quote $secret }}}, generate: true}
  {{- with $tls.secretName }}
  tls: {caSecretRef: {name: {{ quote . }}}}
reloadOn: [{{ quote . }}]
  {{- end }}
clients:
  listener: SASL
  bootstrap: [{{ printf "%s:9096" (include "kafka.host" .) | quote }}]
{{- end }}
