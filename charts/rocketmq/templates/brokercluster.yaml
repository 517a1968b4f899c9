apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
{{ include "rocketmq.clusterMetadata" . }}
spec:
  engine: {{ .Values.engine }}
  version: {{ include "rocketmq.version" . | quote }}
  {{- /* From the values: the list of pools goes through JSON, which rounds large integers. */}}
  {{- $configs := dict "nameserver" .Values.nameServers.config "controller" .Values.controllers.config }}
  {{- range .Values.groups }}
  {{- $_ := set $configs .name (mergeOverwrite (deepCopy ($.Values.brokers.config | default dict)) (.config | default dict)) }}
  {{- end }}
  pools:
    {{- range $pool := include "rocketmq.pools" . | fromJsonArray }}
    - name: {{ quote $pool.name }}
      statefulSet: {{ quote $pool.statefulSet }}
      roles: [{{ $pool.role }}]
      {{- if eq $pool.role "broker" }}
      group: {{ quote $pool.statefulSet }}
      {{- end }}
      templateHash: {{ include "rocketmq.templateHash" (dict "root" $ "pool" $pool) | quote }}
      {{- with get $configs $pool.name }}
      config: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- $spec := merge (include "rocketmq.auth" . | fromYaml) (dict "config" dict) }}
  {{- /* The operator's default stays at the name servers of the first boot. */}}
  {{- with include "rocketmq.nameServers" . }}
  {{- $_ := set $spec.config "namesrvAddr" . }}
  {{- end }}
  {{- with .Values.acl.secretName }}
  {{- $credentials := dict "secretKeyRef" (dict "name" . "key" "credentials.json") }}
  {{- $_ := merge $spec.config (dict "authenticationEnabled" true "authorizationEnabled" true "innerClientAuthenticationCredentials" $credentials) }}
  {{- $_ := set $spec "admin" (dict "auth" (dict "secretRef" (dict "name" .))) }}
  {{- end }}
  {{- if and (.Values.tls).secretName (ne (.Values.tls).mode "allow") }}
  {{- $_ := merge $spec (dict "admin" (dict "tls" (dict "caSecretRef" (dict "name" .Values.tls.secretName)))) }}
  {{- end }}
  {{- if ne (include "rocketmq.brokerPort" .) "10911" }}
  {{- $_ := merge $spec.config (dict "listenPort" (int .Values.external.port) "haListenPort" 10912) }}
  {{- end }}
  {{- $_ := merge $spec.config (include "rocketmq.metricsKeys" . | fromYaml) }}
  {{- $_ := mergeOverwrite $spec (pick .Values "config" "allowUnknownKeys" "admin" "clients" "queueAccess" "rollout" "drift" "suspend" "drain") }}
  {{- include "rocketmq.specFields" $spec }}
