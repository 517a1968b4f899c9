{{/* The label app.kubernetes.io/name. Not .Chart.Name, which a parent chart's alias changes. */}}
{{- define "fluxmq.name" -}}
{{ .Values.nameOverride | default "fluxmq" }}
{{- end }}

{{- define "fluxmq.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "fluxmq.version" -}}
{{ .Values.version | default (regexFind `^\d+\.\d+(\.\d+)?` (include "fluxmq.tag" . | trimPrefix "v")) | default "0.52" }}
{{- end }}

{{/* Takes `root`, and sets `pool` beside it. Not given as JSON, which rounds large integers. */}}
{{- define "fluxmq.setPool" -}}
{{- $names := dict "name" "main" "statefulSet" (include "fluxmq.fullname" .root) "serviceName" (include "fluxmq.fullname" .root) }}
{{- $selector := include "fluxmq.selector" .root | fromYaml }}
{{- $ports := list (dict "name" "etcd-peers" "number" 2380) }}
{{- $_ := set . "pool" (merge $names (dict "selector" $selector "ports" $ports) .root.Values.main) }}
{{- end }}

{{/* Puts each value of `tree` into `flat`, under its dotted name. */}}
{{- define "fluxmq.flatten" -}}
{{- range $name, $value := .tree }}
{{- if kindIs "map" $value }}
{{- include "fluxmq.flatten" (dict "tree" $value "flat" $.flat "prefix" (printf "%s%s." $.prefix $name)) }}
{{- else if not (kindIs "invalid" $value) }}
{{- $_ := set $.flat (printf "%s%s" $.prefix $name) $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* "true" if the listener with the keys `prefix`* wants a client certificate, or asks the auth service. */}}
{{- define "fluxmq.hasLogin" -}}
{{- $mode := get .flat (print .prefix "client_auth") | toString | trim | lower }}
{{- $byCertificate := and (get .flat (print .prefix "ca_file")) (has $mode (list "" "require")) }}
{{- $switches := regexMatch `"auth\.external\.protocols\.` (keys .flat | toJson) }}
{{- $switch := get .flat (print "auth.external.protocols." (index (splitList "." .prefix) 1)) | toString | lower }}
{{- $byService := and (get .flat "auth.external.url") (or (not $switches) (has $switch (list "true" "yes" "on"))) }}
{{- if or $byCertificate $byService }}true{{ end }}
{{- end }}

{{/* As JSON: the open listeners, those of them with no login, and the port of each server that the chart needs. One that is off is 0. */}}
{{- define "fluxmq.ports" -}}
{{- $flat := dict
  "server.mqtt.tcp.v3.addr" ":1883"
  "server.mqtt.tcp.v5.addr" ":1884"
  "server.admin_api_addr" ":8082"
  "server.health_addr" ":8081"
  "server.health_enabled" true
  "cluster.etcd.client_addr" ":2379"
  "cluster.enabled" true }}
{{- include "fluxmq.flatten" (dict "tree" .Values.config "flat" $flat "prefix" "") }}
{{- $numbers := dict }}
{{- $clients := list }}
{{- $anonymous := list }}
{{- range $name, $value := $flat }}
{{- $port := toString $value | trim | regexFind `:\d+$` | trimPrefix ":" | atoi }}
{{- $_ := set $numbers $name $port }}
{{- if and $port (regexMatch `^server\..*\.addr$` $name) }}
{{- $slot := $name | trimPrefix "server." | trimSuffix ".addr" | replace ".tcp" "" | replace "websocket" "ws" }}
{{- $protocol := hasPrefix "coap" $slot | ternary "UDP" "TCP" }}
{{- $clients = append $clients (dict "name" (replace "." "-" $slot) "port" $port "protocol" $protocol) }}
{{- if not (include "fluxmq.hasLogin" (dict "flat" $flat "prefix" (trimSuffix "addr" $name))) }}
{{- $anonymous = append $anonymous (toString $port) }}
{{- end }}
{{- end }}
{{- end }}
{{- $ports := dict "clients" $clients "anonymous" $anonymous "admin" (get $numbers "server.admin_api_addr") "health" 0 "etcd" 0 }}
{{- $off := list "false" "no" "off" }}
{{- if not (has (get $flat "server.health_enabled" | toString | trim | lower) $off) }}
{{- $_ := set $ports "health" (get $numbers "server.health_addr") }}
{{- end }}
{{- if not (has (get $flat "cluster.enabled" | toString | trim | lower) $off) }}
{{- $_ := set $ports "etcd" (get $numbers "cluster.etcd.client_addr") }}
{{- end }}
{{- toJson $ports }}
{{- end }}
