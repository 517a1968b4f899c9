{{- $scope := dict "root" . }}
{{- include "fluxmq.setPool" $scope -}}
{{ include "fluxmq.statefulSet" $scope }}
