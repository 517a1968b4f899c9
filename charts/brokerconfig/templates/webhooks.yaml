{{- $name := include "brokerconfig.name" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
  {{- if .Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}-webhook
  {{- end }}
webhooks:
  {{- range $plural := list "brokerclusters" "brokeroverrides" "queuepolicies" }}
  - name: {{ $plural }}.brokerconfig.dev
    admissionReviewVersions: [v1]
    failurePolicy: Fail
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
      - name: spec-is-new-or-changed
        expression: "oldObject == null || object.?spec != oldObject.?spec"
    {{- with $.Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
    {{- end }}
  {{- end }}
