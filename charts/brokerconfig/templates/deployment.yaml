{{- $name := include "brokerconfig.name" . -}}
{{- $repository := required "set image.repository to where you pushed the image that the Dockerfile builds" .Values.image.repository -}}
{{- $everyPod := include "brokerconfig.everyPod" . | fromYaml -}}
{{- $tokens := include "brokerconfig.tokenSources" . -}}
{{- range include "brokerconfig.deployments" . | fromJsonArray }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- .labels | nindent 4 }}
spec:
  replicas: {{ $.Values.replicas }}
  # A Ready pod's endpoint takes a moment to be routed. This keeps `helm --wait` and upgrades behind that.
  minReadySeconds: 3
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- .selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (fromYaml .labels) $everyPod ($.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $.Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $.Values.webhook.drainSeconds 25 }}
      securityContext:
        {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      containers:
        - name: operator
          image: {{ printf "%s:%s" $repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - run
            - --name={{ $name }}
            - --namespace={{ $.Release.Namespace }}
            - --identity=$(POD_NAME)
            {{- if .shard }}
            - --shard={{ .shard }}
            {{- else }}
            - --webhook-port={{ $.Values.webhook.port }}
            - --drain-seconds={{ $.Values.webhook.drainSeconds }}
            {{- range $.Values.shards }}
            - --known-shard={{ . }}
            {{- end }}
            {{- end }}
            - --log-level={{ $.Values.logLevel }}
            {{- range $.Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- range $.Values.externalHosts }}
            - {{ printf "--external-host=%s" . | quote }}
            {{- end }}
            {{- if $tokens }}
            - --token-directory=/var/run/brokerconfig/tokens
            {{- end }}
            {{- range (($.Values.identities).aws).namespaces }}
            - --aws-namespace={{ . }}
            {{- end }}
            {{- if and ($.Values.certManager).enabled (not .shard) }}
            - --tls-secret={{ include "brokerconfig.tlsSecret" $ }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            {{- if not .shard }}
            - name: webhook
              containerPort: {{ $.Values.webhook.port }}
            {{- end }}
            - name: probes
              containerPort: 8081
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml $.Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            {{- if $tokens }}
            - name: tokens
              mountPath: /var/run/brokerconfig/tokens
              readOnly: true
            {{- end }}
      volumes:
        # In memory, since private keys pass through it.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
        {{- if $tokens }}
        - name: tokens
          projected:
            sources: {{ $tokens }}
        {{- end }}
      affinity:
        {{- if $.Values.affinity }}
        {{- toYaml $.Values.affinity | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- .selector | nindent 20 }}
        {{- end }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
