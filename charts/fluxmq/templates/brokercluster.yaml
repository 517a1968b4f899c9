{{- $scope := dict "root" . }}
{{- include "fluxmq.setPool" $scope -}}
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerCluster
{{ include "fluxmq.clusterMetadata" . }}
spec:
  engine: fluxmq
  version: {{ include "fluxmq.version" . | quote }}
  pools:
    - name: main
      statefulSet: {{ quote .Release.Name }}
      templateHash: {{ include "fluxmq.templateHash" $scope | quote }}
  {{- include "fluxmq.specFields" (pick .Values "config" "allowUnknownKeys" "reloadOn" "queueAccess" "rollout" "drift" "suspend") }}
