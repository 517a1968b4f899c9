{{- if (.Values.certManager).enabled -}}
{{- $name := include "brokerconfig.name" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
spec:
  secretName: {{ include "brokerconfig.tlsSecret" . }}
  dnsNames:
    - {{ $name }}-webhook.{{ .Release.Namespace }}.svc
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef:
    {{- .Values.certManager.issuerRef | default (dict "name" (printf "%s-authority" $name)) | toYaml | nindent 4 }}
{{- if not .Values.certManager.issuerRef }}
---
# A lasting authority, so that a renewal changes no caBundle. A self-signed certificate's would.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-authority
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
spec:
  ca:
    secretName: {{ $name }}-authority
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-authority
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: brokerconfig authority
  secretName: {{ $name }}-authority
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef:
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "brokerconfig.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
