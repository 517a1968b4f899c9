{{- /* What the operator may do where the brokers are. */ -}}
{{- $name := include "brokerconfig.name" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-brokers
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
rules:
  - apiGroups: [brokerconfig.dev]
    resources: [brokerclusters, brokeroverrides, queuepolicies]
    verbs: [get, list, watch]
  - apiGroups: [brokerconfig.dev]
    resources: [brokerclusters/status, brokeroverrides/status, queuepolicies/status]
    verbs: [patch]
  - apiGroups: [brokerconfig.dev]
    resources: [queuepolicies]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}-brokers
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "brokerconfig.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-brokers
{{ include "brokerconfig.subjects" $ }}
{{- end }}
