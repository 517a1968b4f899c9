{{/* A list key's items, as a JSON array. Kafka's lists may be written as text with commas. */}}
{{- define "kafka.items" -}}
{{ kindIs "slice" . | ternary (join "," .) (toString .) | nospace | splitList "," | compact | toJson }}
{{- end }}

{{/*
The listener EXTERNAL on port 9095, as a copy of the one on port 9092. Takes `root` and `pool`.
Gives JSON: the pool's further `config`, and what its brokers have `advertised` besides.
*/}}
{{- define "kafka.externalListener" -}}
{{- $security := include "kafka.security" .root | fromYaml }}
{{- $keys := $security.config | default dict }}
{{- range $layer := list .root.Values.config $security.merged }}
{{- range $key, $value := $layer }}
{{- $_ := set $keys $key $value }}
{{- end }}
{{- end }}
{{- include "kafka.addPoolConfig" (dict "root" .root "pool" .pool "into" $keys) }}
{{- range $key, $value := $keys }}
{{- if and (kindIs "map" $value) (not (hasKey $value "secretKeyRef")) (regexMatch `^(listener|advertised|security|inter|controller)(\.|$)` $key) }}
{{- fail (printf "external: the chart cannot read the keys that are nested under %s; write each with its full name" $key) }}
{{- end }}
{{- end }}

{{- $controller := get $keys "controller.listener.names" | default "CONTROLLER" | include "kafka.items" | fromJsonArray | first }}
{{- $inner := get $keys "inter.broker.listener.name" | default (get $keys "security.inter.broker.protocol") | default "PLAINTEXT" }}
{{- $listeners := list (printf "%s://:9092" $inner) }}
{{- if has "controller" .pool.roles }}
{{- $listeners = append $listeners (printf "%s://:9093" $controller) }}
{{- end }}
{{- $listeners = get $keys "listeners" | default $listeners | include "kafka.items" | fromJsonArray }}
{{- $model := "" }}
{{- $advertised := list }}
{{- range $listeners }}
{{- $name := splitList "://" . | first | upper }}
{{- $port := splitList ":" . | last }}
{{- if or (eq $name "EXTERNAL") (eq $port "9095") }}
{{- fail (printf "external: the chart adds EXTERNAL://:9095 itself; remove %s from listeners, or give it another name and port" .) }}
{{- end }}
{{- $model = eq $port "9092" | ternary $name $model }}
{{- $advertised = append $advertised (printf "%s://$(POD_FQDN):%s" $name $port) }}
{{- end }}
{{- $_ := required "external: it copies the listener on port 9092; put one in listeners" $model }}

{{- $mapKey := "listener.security.protocol.map" }}
{{- $usual := printf "PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL,%s:PLAINTEXT" $controller }}
{{- $map := get $keys $mapKey | default $usual | include "kafka.items" | fromJsonArray }}
{{- $protocols := dict }}
{{- range $map }}
{{- $_ := set $protocols (splitList ":" . | first | upper) (splitList ":" . | last) }}
{{- end }}
{{- if not (hasKey $protocols "EXTERNAL") }}
{{- $protocol := get $protocols $model | default $model | upper }}
{{- $map = append $map (printf "EXTERNAL:%s" $protocol) }}
{{- $certificates := get $keys "listener.name.external.ssl.client.auth" | default (get $keys (printf "listener.name.%s.ssl.client.auth" (lower $model))) | default (get $keys "ssl.client.auth") }}
{{- $hasLogin := or (hasPrefix "SASL_" $protocol) (and (eq $protocol "SSL") (eq (toString $certificates) "required")) }}
{{- if and (not $hasLogin) (ne .root.Values.external.type "ClusterIP") }}
{{- fail (printf "external: anyone who reaches the Services could read and delete every topic; set sasl.secretName or auth.enabled, or, on a network that you trust, set config.%q to %s" $mapKey (join "," $map)) }}
{{- end }}
{{- end }}

{{- $config := dict "listeners" (append $listeners "EXTERNAL://:9095" | join ",") $mapKey (join "," $map) }}
{{- $prefix := printf "listener.name.%s." (lower $model) }}
{{- range $key, $value := $keys }}
{{- $copy := printf "listener.name.external.%s" (trimPrefix $prefix $key) }}
{{- if and (hasPrefix $prefix $key) (not (hasKey $keys $copy)) }}
{{- $_ := set $config $copy $value }}
{{- end }}
{{- end }}
{{- $advertised = get $keys "advertised.listeners" | default $advertised | include "kafka.items" | fromJsonArray }}
{{- dict "config" $config "advertised" $advertised | toJson }}
{{- end }}
