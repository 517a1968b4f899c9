{{/* The label app.kubernetes.io/name. Not .Chart.Name, which a parent chart's alias changes. */}}
{{- define "rocketmq.name" -}}
{{ .Values.nameOverride | default "rocketmq" }}
{{- end }}

{{/* Takes `root` and `role`. */}}
{{- define "rocketmq.image" -}}
{{- $images := .root.Values.images }}
{{- $rust := dict "broker" $images.rustBroker "nameserver" $images.rustNameServer }}
{{- eq .root.Values.engine "rocketmq-rust" | ternary (get $rust .role) "" | default $images.rocketmq }}
{{- end }}

{{- define "rocketmq.version" -}}
{{- $image := include "rocketmq.image" (dict "root" . "role" "broker") }}
{{- $tagged := regexFind `:v?\d+\.\d+(\.\d+)?` (base $image) | trimPrefix ":" | trimPrefix "v" }}
{{- required (printf "the image %q names no version: set version too" $image) (.Values.version | default $tagged) }}
{{- end }}

{{- define "rocketmq.brokerPort" -}}
{{ if (.Values.external).enabled }}{{ int .Values.external.port }}{{ else }}10911{{ end }}
{{- end }}

{{/* Takes `root` and `pool`. Java reads these two from no file. */}}
{{- define "rocketmq.javaOptions" -}}
{{- $tls := .root.Values.tls | default dict }}
{{- $modes := dict "prefer" "-Dtls.enable=true" "require" "-Dtls.enable=true -Dtls.server.mode=enforcing" }}
{{- $isJava := or (eq .root.Values.engine "rocketmq") (eq .pool.role "controller") }}
{{- list (and $isJava $tls.secretName (get $modes $tls.mode)) .pool.javaOptions | compact | join " " }}
{{- end }}

{{/* What the schema could refuse only with no reason given. It prints nothing. */}}
{{- define "rocketmq.check" -}}
{{- $configs := dict "config" .Values.config }}
{{- range $field := list "brokers" "nameServers" "controllers" }}
{{- $pool := get $.Values $field }}
{{- if hasKey $pool "name" }}
{{- fail (printf "%s.name: only a group has a name; remove it" $field) }}
{{- end }}
{{- $_ := set $configs (printf "%s.config" $field) $pool.config }}
{{- end }}
{{- $taken := dict "nameserver" "the name servers' pool" "controller" "the controllers' pool" }}
{{- if (.Values.metrics).enabled }}
{{- $_ := set $taken "metrics" "the metrics' Service" }}
{{- end }}
{{- range $index, $group := .Values.groups }}
{{- with get $taken $group.name }}
{{- fail (printf "groups[%d].name: %s is the name of %s; choose another" $index $group.name .) }}
{{- end }}
{{- $_ := set $taken $group.name "an earlier group" }}
{{- $_ := set $configs (printf "groups[%d].config" $index) $group.config }}
{{- end }}
{{- $brokerPort := include "rocketmq.brokerPort" . }}
{{- range $field, $config := $configs }}
{{- $config = $config | default dict }}
{{- range $section, $port := dict "" $brokerPort "broker" $brokerPort "nameserver" "9876" "controller" "9878" }}
{{- $key := printf "%s.listenPort" $section | trimPrefix "." }}
{{- $nested := get $config $section }}
{{- $written := get $config $key | default (get (kindIs "map" $nested | ternary $nested dict) "listenPort") }}
{{- if and $written (ne (trim (toString $written)) $port) }}
{{- fail (printf "%s.%s: this chart's probes, Services and addresses have the port %s; remove the key" $field $key $port) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Each pool's values, with its name, StatefulSet, role and ports, as a JSON array. */}}
{{- define "rocketmq.pools" -}}
{{- include "rocketmq.check" . }}
{{- $pools := list }}
{{- $others := dict "nameserver" (list .Values.nameServers 9876) "controller" (list .Values.controllers 9878) }}
{{- range $role, $other := $others }}
{{- if (first $other).replicas }}
{{- $own := dict "name" $role "role" $role "ports" (list (dict "name" "remoting" "number" (last $other))) }}
{{- $pools = append $pools (merge $own (first $other)) }}
{{- end }}
{{- end }}
{{- $ports := list (dict "name" "remoting" "number" (include "rocketmq.brokerPort" . | atoi)) (dict "name" "replication" "number" 10912) }}
{{- range .Values.groups }}
{{- $pools = append $pools (mergeOverwrite (deepCopy $.Values.brokers) . (dict "role" "broker" "ports" $ports)) }}
{{- end }}
{{- range $pool := $pools }}
{{- $_ := set $pool "statefulSet" (printf "%s-%s" (include "rocketmq.fullname" $) $pool.name) }}
{{- $_ := set $pool "serviceName" $pool.statefulSet }}
{{- end }}
{{- toJson $pools }}
{{- end }}

{{/* Every name server, since a broker has to register with each. */}}
{{- define "rocketmq.nameServers" -}}
{{- $addresses := list }}
{{- range $ordinal := until (int .Values.nameServers.replicas) }}
{{- $name := printf "%s-nameserver" (include "rocketmq.fullname" $) }}
{{- $addresses = append $addresses (printf "%s-%d.%s.%s.svc:9876" $name $ordinal $name $.Release.Namespace) }}
{{- end }}
{{- join ";" $addresses }}
{{- end }}

{{/* The keys that turn on the Prometheus exporter of brokers and controllers. Name servers have none. */}}
{{- define "rocketmq.metricsKeys" -}}
{{- if (.Values.metrics).enabled }}
{{- if eq .Values.engine "rocketmq-rust" }}
{{- fail "metrics.enabled: RocketMQ-Rust's images are built without its Prometheus exporter; remove it, and send metrics to a collector with config.observability.metrics.exporter: otlp_grpc and config.observability.otlp.endpoint" }}
{{- end }}
{{- $port := include "rocketmq.brokerPort" . }}
{{- include "rocketmq.checkMetricsPort" (dict "root" . "taken" (list $port (sub $port 2) 10912 9878)) }}
{{- range $prefix := empty .Values.controllers.replicas | ternary (list "") (list "" "controller.") }}
{{ $prefix }}metricsExporterType: PROM
{{ $prefix }}metricsPromExporterPort: {{ int $.Values.metrics.port }}
# The default is the advertised address, which may be a load balancer's.
{{ $prefix }}metricsPromExporterHost: 0.0.0.0
{{- end }}
{{- end }}
{{- end }}
