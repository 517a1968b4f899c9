{{/*
Takes `root` and `pool`. A pool is its values (replicas, storage, resources and so on), with its name, statefulSet,
serviceName and ports. It may have a selector and podLabels of its own.
*/}}
{{- define "broker.statefulSet" -}}
{{- $pool := .pool }}
{{- /* Kubernetes accepts a longer name, and then fails to label its pods. */}}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,51}$" $pool.statefulSet) }}
{{- fail (printf "the release name makes a StatefulSet %q: choose one that gives at most 52 characters, starts with a letter and has no dots, or set fullnameOverride to such a name" $pool.statefulSet) }}
{{- end }}
{{- $labels := dict "brokerconfig.dev/cluster" (include "broker.fullname" .root) }}
{{- $annotations := dict "brokerconfig.dev/template-hash" (include "broker.templateHash" .) }}
{{- /* The StatefulSet is applied before the BrokerCluster, so the guard learns of a new drain from here. */}}
{{- with .root.Values.drain }}
{{- $_ := set $annotations "brokerconfig.dev/drain" (join "," .) }}
{{- end -}}
apiVersion: apps/v1
kind: StatefulSet
{{ include "broker.metadata" (dict "root" .root "name" $pool.statefulSet "labels" $labels "annotations" $annotations) }}
spec:
  replicas: {{ int $pool.replicas }}
  serviceName: {{ quote $pool.serviceName }}
  # No pod may wait for another to be ready: a quorum's members become ready only once a majority runs.
  podManagementPolicy: Parallel
  # The operator replaces the pods, each when the cluster can spare it.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels:
      {{- include "broker.poolSelector" . | nindent 6 }}
  template:
    {{- include "broker.pod" . | nindent 4 }}
  volumeClaimTemplates:
    {{- if $pool.storage.volumeClaimTemplates }}
    {{- toYaml $pool.storage.volumeClaimTemplates | nindent 4 }}
    {{- else }}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $pool.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote $pool.storage.size }}
    {{- end }}
{{- end }}
