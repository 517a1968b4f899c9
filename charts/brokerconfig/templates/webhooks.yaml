{{- $name := include "brokerconfig.name" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
  {{- if (.Values.certManager).enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-webhook
  {{- end }}
webhooks:
  {{- $hooks := list "brokerclusters" "brokeroverrides" "queuepolicies" "brokerusers" }}
  {{- $warning := empty .Values.shards | ternary (list "approvals") (list "shards" "approvals") }}
  {{- range $hook := concat $hooks $warning }}
  {{- $onlyWarns := has $hook $warning }}
  {{- $plural := $onlyWarns | ternary "brokerclusters" $hook }}
  - name: {{ $hook }}.brokerconfig.dev
    admissionReviewVersions: [v1]
    failurePolicy: {{ $onlyWarns | ternary "Ignore" "Fail" }}
    sideEffects: None
    timeoutSeconds: {{ eq $hook "approvals" | ternary 3 10 }}
    # The caBundle is injected. With none here, an upgrade or a sync leaves it alone.
    clientConfig:
      service:
        name: {{ $name }}-webhook
        namespace: {{ $.Release.Namespace | quote }}
        path: /validate/{{ $plural }}
    rules:
      - apiGroups: [brokerconfig.dev]
        apiVersions: [v1alpha1]
        resources: [{{ $plural }}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    # The API server judges this itself, so an unchanged spec passes while the operator is down.
    matchConditions:
      {{- if eq $hook "approvals" }}
      - name: only-the-approval-is-changed
        expression: >-
          oldObject != null && object.?spec == oldObject.?spec &&
          object.metadata.?annotations[?'brokerconfig.dev/approve'] != oldObject.metadata.?annotations[?'brokerconfig.dev/approve']
      {{- else if $onlyWarns }}
      - name: only-the-shard-is-changed
        expression: >-
          oldObject != null && object.?spec == oldObject.?spec &&
          object.metadata.?labels[?'brokerconfig.dev/shard'] != oldObject.metadata.?labels[?'brokerconfig.dev/shard']
      {{- else }}
      - name: spec-is-new-or-changed
        expression: "oldObject == null || object.?spec != oldObject.?spec"
      {{- end }}
    {{- with $.Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
    {{- end }}
  {{- end }}
  {{- /* `helm upgrade --reuse-values` has no value that is newer than the release. */}}
  {{- $guardsScaleDown := dig "scaleDown" true (.Values.guards | default dict) }}
  {{- $guards := $guardsScaleDown | ternary (list "statefulsets" "scale" "pools") (list "statefulsets") }}
  {{- if dig "evictions" true (.Values.guards | default dict) }}
  {{- $guards = append $guards "evictions" }}
  {{- end }}
  {{- range $guard := $guards }}
  - name: {{ $guard }}.brokerconfig.dev
    admissionReviewVersions: [v1]
    # These see other people's objects, and must hold up nobody while the operator is down.
    failurePolicy: Ignore
    timeoutSeconds: 15
    clientConfig:
      service:
        name: {{ $name }}-webhook
        namespace: {{ $.Release.Namespace | quote }}
        path: /guard
    {{- if eq $guard "evictions" }}
    # An eviction that passes is recorded in its cluster's ledger.
    sideEffects: NoneOnDryRun
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE], scope: Namespaced}
    matchConditions:
      - name: may-be-of-a-statefulset
        expression: "request.name.matches('-[0-9]+$')"
      - name: is-not-the-operator
        expression: "request.userInfo.username != 'system:serviceaccount:{{ $.Release.Namespace }}:{{ $name }}'"
    {{- else if eq $guard "scale" }}
    sideEffects: None
    rules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets/scale], operations: [UPDATE], scope: Namespaced}
    matchConditions:
      - name: replicas-are-lowered
        expression: "object.?spec.?replicas.orValue(0) < oldObject.?spec.?replicas.orValue(0)"
    {{- else if eq $guard "pools" }}
    sideEffects: None
    rules:
      - {apiGroups: [brokerconfig.dev], apiVersions: [v1alpha1], resources: [brokerclusters], operations: [UPDATE], scope: Namespaced}
    matchConditions:
      - name: a-pool-is-removed
        expression: >-
          oldObject.spec.?pools.orValue([]).exists(was,
            !object.spec.?pools.orValue([]).exists(pool, pool.statefulSet == was.statefulSet))
    {{- else }}
    sideEffects: None
    rules:
      - {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets], operations: [UPDATE], scope: Namespaced}
    objectSelector:
      matchExpressions: [{key: brokerconfig.dev/cluster, operator: Exists}]
    matchConditions:
      - name: spec-is-changed
        expression: "object.spec != oldObject.spec"
      {{- /* This webhook also checks a new image. */}}
      {{- if not $guardsScaleDown }}
      - name: no-pod-is-removed
        expression: "object.spec.replicas >= oldObject.spec.replicas && object.spec.?ordinals == oldObject.spec.?ordinals"
      {{- end }}
    {{- end }}
    {{- with $.Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
    {{- end }}
  {{- end }}
