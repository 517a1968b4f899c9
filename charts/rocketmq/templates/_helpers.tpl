{{- define "rocketmq.selector" -}}
app.kubernetes.io/name: rocketmq
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rocketmq.poolSelector" -}}
{{ include "rocketmq.selector" .root }}
app.kubernetes.io/component: {{ .pool.name }}
{{- end }}

{{/* Not for pods: a new chart version alone must restart nobody. */}}
{{- define "rocketmq.labels" -}}
{{ include "rocketmq.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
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

{{/* Each pool's values, with its name, StatefulSet, role and ports, as a JSON array. */}}
{{- define "rocketmq.pools" -}}
{{- $pools := list }}
{{- $others := dict "nameserver" (list .Values.nameServers 9876) "controller" (list .Values.controllers 9878) }}
{{- range $role, $other := $others }}
{{- if (first $other).replicas }}
{{- $own := dict "name" $role "role" $role "ports" (list (dict "name" "remoting" "number" (last $other))) }}
{{- $pools = append $pools (merge $own (first $other)) }}
{{- end }}
{{- end }}
{{- $ports := list (dict "name" "remoting" "number" 10911) (dict "name" "replication" "number" 10912) }}
{{- range .Values.groups }}
{{- $pools = append $pools (mergeOverwrite (deepCopy $.Values.brokers) . (dict "role" "broker" "ports" $ports)) }}
{{- end }}
{{- range $pool := $pools }}
{{- $_ := set $pool "statefulSet" (printf "%s-%s" $.Release.Name $pool.name) }}
{{- /* Kubernetes accepts a longer name, and then fails to label its pods. */}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,51}$" $pool.statefulSet) }}
{{- fail (printf "the release name makes a StatefulSet %q: choose one that gives at most 52 characters, starts with a letter and has no dots" $pool.statefulSet) }}
{{- end }}
{{- end }}
{{- toJson $pools }}
{{- end }}

{{/* Every name server, since a broker has to register with each. */}}
{{- define "rocketmq.nameServers" -}}
{{- $addresses := list }}
{{- range $ordinal := until (int .Values.nameServers.replicas) }}
{{- $name := printf "%s-nameserver" $.Release.Name }}
{{- $addresses = append $addresses (printf "%s-%d.%s.%s.svc:9876" $name $ordinal $name $.Release.Namespace) }}
{{- end }}
{{- join ";" $addresses }}
{{- end }}

{{/* It changes the BrokerCluster whenever the pods change, so that `helm --wait` waits for the roll. */}}
{{- define "rocketmq.templateHash" -}}
{{ printf "%s\n%d" (include "rocketmq.pod" . | fromYaml | toJson) (int .pool.replicas) | sha256sum | trunc 16 }}
{{- end }}
