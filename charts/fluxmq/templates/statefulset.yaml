{{- /* Kubernetes accepts a longer name, and then fails to label its pods. */}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,51}$" .Release.Name) }}
{{- fail (printf "the release name %q must have at most 52 characters, start with a letter and have no dots" .Release.Name) }}
{{- end }}
{{- /* A node that is taken away takes its messages along, and stays a member of the quorum. */}}
{{- $files := lookup "v1" "ConfigMap" .Release.Namespace (printf "%s-main-config" .Release.Name) }}
{{- $first := dig "data" (printf "%s-0.yaml" .Release.Name) "" $files }}
{{- $members := regexFindAll "=http://" (regexFind `(?m)^ +initial_cluster: .*` $first) -1 | len }}
{{- if and $members (not (has (int .Values.main.replicas) (list 0 $members))) }}
{{- fail (printf "main.replicas: this cluster was founded with %d members, and FluxMQ can neither add nor remove one; write %d" $members $members) }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "fluxmq.labels" . | nindent 4 }}
    brokerconfig.dev/cluster: {{ quote .Release.Name }}
  annotations:
    brokerconfig.dev/template-hash: {{ include "fluxmq.templateHash" . | quote }}
spec:
  replicas: {{ int .Values.main.replicas }}
  serviceName: {{ quote .Release.Name }}
  # No node becomes ready before a majority of the quorum runs.
  podManagementPolicy: Parallel
  # The operator replaces the pods, each when the quorum can spare it.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      {{- include "fluxmq.selector" . | nindent 6 }}
  template:
    {{- include "fluxmq.pod" . | nindent 4 }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.main.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.main.storage.size }}
