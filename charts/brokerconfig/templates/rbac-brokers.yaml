{{- /* What the operator may do where the brokers are: in each watched namespace, or else in all. */ -}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- /* A roleRef cannot change, and RoleBindings named -brokers have referred to a ClusterRole. */}}
{{- $name := printf "%s-%s" (include "brokerconfig.name" $) (empty $namespace | ternary "brokers" "watched") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "brokerconfig.labels" $ | nindent 4 }}
rules:
  - apiGroups: [brokerconfig.dev]
    resources: [brokerclusters, brokeroverrides, queuepolicies, brokerusers]
    verbs: [get, list, watch]
  - apiGroups: [brokerconfig.dev]
    resources: [brokerclusters/status, brokeroverrides/status, queuepolicies/status, brokerusers/status]
    verbs: [patch]
  - apiGroups: [brokerconfig.dev]
    resources: [queuepolicies]
    verbs: [patch]
  # In a Role, this is the right to read its own namespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch]
  # Tells what a new pod template changes for the pods that run.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  # Tells whether an address in spec.external is one of the cluster's own namespace.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  # Tells what Strimzi manages on an external cluster. The rule needs no CRD.
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkas, kafkatopics]
    verbs: [list]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "brokerconfig.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
{{ include "brokerconfig.subjects" $ }}
{{- end }}
