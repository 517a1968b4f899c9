{{/* The label app.kubernetes.io/name. Not .Chart.Name, which a parent chart's alias changes. */}}
{{- define "kafka.name" -}}
{{ .Values.nameOverride | default "kafka" }}
{{- end }}

{{/* The Service that clients start from. */}}
{{- define "kafka.host" -}}
{{ .Values.main.serviceName | default .Values.main.statefulSet | default (include "kafka.fullname" .) }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "kafka.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "kafka.version" -}}
{{- $tag := include "kafka.tag" . }}
{{- $version := .Values.version | default (regexFind `^\d+\.\d+(\.\d+)?` (trimPrefix "v" $tag)) }}
{{- required (printf "image.tag %q names no Kafka version: set version too, such as \"4.3\"" $tag) $version }}
{{- end }}

{{/* Each pool's values, with its name, StatefulSet, roles and ports, as a JSON array. */}}
{{- define "kafka.pools" -}}
{{- $release := include "kafka.fullname" . }}
{{- $broker := dict "name" "broker" "number" 9092 }}
{{- $controller := dict "name" "controller" "number" 9093 }}
{{- $combined := dict "roles" (list "controller" "broker") "ports" (list $broker $controller) }}
{{- $duties := $combined }}
{{- if .Values.controllers.replicas }}
{{- $duties = dict "roles" (list "broker") "ports" (list $broker) }}
{{- end }}
{{- $pools := list }}
{{- range $rack := .Values.racks }}
{{- if eq $rack.name "controllers" }}
{{- fail "racks: the name \"controllers\" is kept for the pool of controllers: give the rack another" }}
{{- end }}
{{- if and (eq $rack.name "metrics") ($.Values.metrics).enabled }}
{{- fail "racks: the name \"metrics\" is kept for the Service of the metrics: give the rack another" }}
{{- end }}
{{- if or $.Values.main.statefulSet $.Values.main.serviceName $.Values.main.selector }}
{{- fail "racks: each rack is a new StatefulSet, so it cannot have main's statefulSet, serviceName or selector; keep the pool main, and set broker.rack by override" }}
{{- end }}
{{- $names := dict "name" $rack.name "statefulSet" (printf "%s-%s" $release $rack.name) "rack" $rack.name }}
{{- $labels := dict "podLabels" (dict "brokerconfig.dev/in-rack" "true") }}
{{- $pools = append $pools (mergeOverwrite (deepCopy $.Values.main) $rack $duties $names $labels) }}
{{- else }}
{{- $pools = list (merge (dict "name" "main" "statefulSet" (.Values.main.statefulSet | default $release)) $duties .Values.main) }}
{{- end }}
{{- if .Values.controllers.replicas }}
{{- $own := dict "name" "controllers" "statefulSet" (.Values.controllers.statefulSet | default (printf "%s-controllers" $release)) }}
{{- $alone := dict "roles" (list "controller") "ports" (list $controller) }}
{{- /* The probe takes the first port. It moves a stage before 9093 closes, so that it passes on the file before too. */}}
{{- if and (.Values.auth).enabled (ne (toString (.Values.auth).stage) "open") }}
{{- $_ := set $alone "ports" (list (dict "name" "controller-sasl" "number" 9097) $controller) }}
{{- end }}
{{- $_ := merge $own (.Values.controllers.alsoBrokers | default false | ternary $combined $alone) .Values.controllers }}
{{- $pools = append $pools $own }}
{{- end }}
{{- range $pool := $pools }}
{{- $_ := set . "serviceName" (.serviceName | default .statefulSet) }}
{{- /* The PodDisruptionBudget selects by these, and must cover the pods that run already. */}}
{{- range $label, $value := include "kafka.selector" $ | fromYaml }}
{{- if and $pool.selector (ne (get $pool.selector $label) $value) }}
{{- fail (printf "%s.selector must have %s: %s; give the release the name of the instance label, and nameOverride that of the name label" $pool.name $label $value) }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $pools }}
{{- end }}

{{/* A pool's own keys. From the values, since the list of pools went through JSON, which rounds large integers. */}}
{{- define "kafka.addPoolConfig" -}}
{{- if (.root.Values.auth).enabled }}
{{- $_ := set .into "listeners" (include "kafka.auth.listeners" .) }}
{{- end }}
{{- $own := (eq .pool.name "controllers" | ternary .root.Values.controllers .root.Values.main).config }}
{{- range $key, $value := $own }}
{{- $_ := set $.into $key $value }}
{{- end }}
{{- end }}
