{{- /* Roles for people and pipelines. The chart binds none, and none may write a status. */ -}}
{{- /* `helm upgrade --reuse-values` has no value that is newer than the release. */ -}}
{{- $roles := .Values.roles | default dict }}
{{- if dig "enabled" true $roles }}
{{- /* A BrokerUser yields credentials, so it goes to `edit`, the first built-in role that reads Secrets. */}}
{{- range $suffix, $role := dict
  "view" (dict "into" "view" "writes" (list))
  "edit-queues" (dict "into" "edit" "writes" (list "queuepolicies"))
  "edit-users" (dict "into" "edit" "writes" (list "brokerusers"))
  "edit-clusters" (dict "into" "admin" "writes" (list "brokerclusters" "brokeroverrides")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "brokerconfig.name" $ }}-{{ $suffix }}
  labels:
    {{- include "brokerconfig.labels" $ | nindent 4 }}
    {{- if eq $role.into "admin" | ternary (dig "aggregateClusters" false $roles) (dig "aggregate" true $roles) }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role.into }}: "true"
    {{- end }}
rules:
  - apiGroups: [brokerconfig.dev]
    resources: [brokerclusters, brokeroverrides, queuepolicies, brokerusers]
    verbs: [get, list, watch]
  {{- with $role.writes }}
  - apiGroups: [brokerconfig.dev]
    resources: {{ toJson . }}
    verbs: [create, update, patch, delete, deletecollection]
  {{- end }}
{{- end }}
{{- end }}
