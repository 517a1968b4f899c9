{{- /* RBAC cannot select by label or by field. These policies hold the operator's account to what it needs. */ -}}
{{- /* `helm upgrade --reuse-values` has no value that is newer than the release. */ -}}
{{- if dig "enabled" true (.Values.admissionPolicy | default dict) }}
{{- $name := include "brokerconfig.name" . }}
{{- $isOperator := printf "request.userInfo.username == 'system:serviceaccount:%s:%s'" .Release.Namespace $name }}
{{- $podUpdates := dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods") "operations" (list "UPDATE") }}
{{- $evictions := dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods/eviction") "operations" (list "CREATE") }}
{{- $podName := "statefulset.kubernetes.io/pod-name" }}
{{- $evictedBy := "brokerconfig.dev/eviction" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-writes
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {{ toJson $podUpdates }}
      - {{ toJson $evictions }}
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps, secrets, events], operations: [CREATE, UPDATE]}
      - {apiGroups: [brokerconfig.dev], apiVersions: ["*"], resources: [queuepolicies], operations: [UPDATE]}
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [validatingwebhookconfigurations]
        operations: [UPDATE]
  matchConditions:
    - {name: is-the-operator, expression: {{ quote $isOperator }}}
  variables:
    - {name: kind, expression: request.kind.kind}
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
    - {name: annotations, expression: "variables.new.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
    - {name: ownAnnotations, expression: "['brokerconfig.dev/file-hash', 'brokerconfig.dev/fence', 'brokerconfig.dev/readiness']"}
    - {name: cluster, expression: "variables.new.metadata.?labels[?'brokerconfig.dev/cluster'].orValue('')"}
    - name: keepsSpecAndOwners
      expression: >-
        variables.new.spec == variables.old.spec &&
        variables.new.metadata.?labels == variables.old.metadata.?labels &&
        variables.new.metadata.?ownerReferences == variables.old.metadata.?ownerReferences
    - {name: user, expression: "variables.new.metadata.?labels[?'brokerconfig.dev/user'].orValue('')"}
    - name: isUserSecret
      expression: >-
        variables.kind == 'Secret' && variables.user != '' && variables.new.?type.orValue('Opaque') == 'Opaque' &&
        (oldObject == null ? size(variables.new.metadata.labels) == 1 : variables.old.metadata.?labels == variables.new.metadata.?labels)
    - {name: oldLabels, expression: "oldObject == null ? {} : variables.old.metadata.?labels.orValue({})"}
    - {name: oldOwners, expression: "oldObject == null ? [] : variables.old.metadata.?ownerReferences.orValue([])"}
    - name: isOwnCertificate
      expression: >-
        variables.kind == 'Secret' && request.namespace == '{{ .Release.Namespace }}' &&
        request.name == '{{ include "brokerconfig.tlsSecret" . }}' && variables.new.type == 'kubernetes.io/tls'
  validations:
    - message: the operator may change only its own annotations, on the pods of a StatefulSet
      expression: >-
        variables.kind != 'Pod' || (
          variables.old.metadata.?labels[?'{{ $podName }}'].hasValue() && variables.keepsSpecAndOwners &&
          variables.new.metadata.?finalizers == variables.old.metadata.?finalizers &&
          variables.oldAnnotations.all(key, key in variables.annotations) &&
          variables.annotations.all(key, key in variables.ownAnnotations ||
            (key in variables.oldAnnotations && variables.oldAnnotations[key] == variables.annotations[key])))
    - message: the operator's evictions must have the label {{ $evictedBy }}
      expression: variables.kind != 'Eviction' || variables.new.metadata.?labels[?'{{ $evictedBy }}'].hasValue()
    - message: the operator may write only the ConfigMaps and Secrets that are named and labelled for a BrokerCluster, and the Secrets that are labelled for a BrokerUser
      expression: >-
        !(variables.kind in ['ConfigMap', 'Secret']) || variables.isOwnCertificate || variables.isUserSecret || (
          variables.cluster != '' && variables.new.metadata.name.startsWith(variables.cluster + '-') &&
          variables.new.?type.orValue('Opaque') == 'Opaque' &&
          (oldObject == null || variables.old.metadata.?labels == variables.new.metadata.?labels))
    - message: the operator may not label a Secret as readable, nor one that exists for a BrokerUser
      expression: >-
        variables.kind != 'Secret' ||
          (oldObject == null ? ['brokerconfig.dev/readable'] : ['brokerconfig.dev/readable', 'brokerconfig.dev/user']).all(
            key, variables.new.metadata.?labels[?key].orValue('') == variables.oldLabels[?key].orValue(''))
    {{- /* An owner that does not exist has the garbage collector delete the object, which the operator may not do. */}}
    - message: the operator may give a Secret no owner but its BrokerUser, and without blockOwnerDeletion
      expression: >-
        !(variables.kind in ['ConfigMap', 'Secret']) ||
          variables.new.metadata.?ownerReferences.orValue([]).all(owner, owner in variables.oldOwners || (
            variables.isUserSecret && owner.apiVersion.startsWith('brokerconfig.dev/') && owner.kind == 'BrokerUser' &&
            !owner.?blockOwnerDeletion.orValue(false)))
    - message: the operator may record Events only for its own kinds
      expression: >-
        variables.kind != 'Event' || variables.new.involvedObject.?apiVersion.orValue('').startsWith('brokerconfig.dev/')
    - message: the operator may change only the finalizers of a QueuePolicy
      expression: >-
        variables.kind != 'QueuePolicy' || (variables.keepsSpecAndOwners && variables.annotations == variables.oldAnnotations)
    - message: the operator may change only the caBundle of its webhooks
      expression: >-
        variables.kind != 'ValidatingWebhookConfiguration' || (
          variables.new.webhooks.map(hook, hook.name) == variables.old.webhooks.map(hook, hook.name) &&
          variables.new.webhooks.all(hook, variables.old.webhooks.exists(was, was.name == hook.name
            {{- range list "clientConfig.?service" "clientConfig.?url" "?rules" "?matchConditions" "?namespaceSelector" "?objectSelector" "?failurePolicy" }} &&
            was.{{ . }} == hook.{{ . }}
            {{- end }})))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-writes
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-writes
  validationActions: [Deny]

{{- /*
A policy must pass for every one of its parameters, so these take as parameters what the operator may not
touch, in the request's namespace. They are looked at only for an object with the label that -writes demands.

The update of a pod fails open, since the API server could otherwise refuse everybody's while it starts.
They outlast the release, since the API server does not resume a watch of parameters that it has once stopped.
*/}}
{{- $ofStatefulSet := "!request.name.startsWith(params.metadata.name + '-') || !request.name.substring(size(params.metadata.name) + 1).matches('^[0-9]+$')" }}
{{- $optedOut := dict "kind" "StatefulSet" "apiVersion" "apps/v1" "lacking" "brokerconfig.dev/cluster" "passes" $ofStatefulSet }}
{{- $loose := dict "kind" "Pod" "apiVersion" "v1" "lacking" $podName "passes" "request.name != params.metadata.name" }}
{{- $evicting := dict "rule" $evictions "label" $evictedBy "failure" "Fail" }}
{{- range $suffix, $policy := dict
  "pod-updates" (merge (dict "rule" $podUpdates "label" $podName "failure" "Ignore") $optedOut)
  "evictions" (merge (dict) $evicting $optedOut)
  "loose-pod-evictions" (merge (dict) $evicting $loose) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-{{ $suffix }}
  labels:
    {{- include "brokerconfig.labels" $ | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  failurePolicy: {{ $policy.failure }}
  paramKind: {apiVersion: {{ $policy.apiVersion }}, kind: {{ $policy.kind }}}
  matchConstraints:
    resourceRules:
      - {{ toJson $policy.rule }}
    objectSelector:
      matchExpressions: [{key: {{ $policy.label }}, operator: Exists}]
  matchConditions:
    - {name: is-the-operator, expression: {{ quote $isOperator }}}
  validations:
    - message: the operator may touch only the pods of a StatefulSet with the label brokerconfig.dev/cluster
      expression: {{ printf "params == null || %s" $policy.passes | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-{{ $suffix }}
  labels:
    {{- include "brokerconfig.labels" $ | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  policyName: {{ $name }}-{{ $suffix }}
  validationActions: [Deny]
  paramRef:
    selector:
      matchExpressions: [{key: {{ $policy.lacking }}, operator: DoesNotExist}]
    parameterNotFoundAction: Allow
{{- end }}
{{- end }}
