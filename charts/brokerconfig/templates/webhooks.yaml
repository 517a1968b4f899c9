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
  {{- range $hook := empty .Values.shards | ternary $hooks (append $hooks "shards") }}
  {{- $onlyWarns := eq $hook "shards" }}
  {{- $plural := $onlyWarns | ternary "brokerclusters" $hook }}
  - name: {{ $hook }}.brokerconfig.dev
    admissionReviewVersions: [v1]
    failurePolicy: {{ $onlyWarns | ternary "Ignore" "Fail" }}
    sideEffects: None
    timeoutSeconds: 10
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
      {{- if $onlyWarns }}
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
