{{- $scope := dict "root" . }}
{{- include "fluxmq.setPool" $scope -}}
{{ include "fluxmq.headlessService" $scope }}
{{- with (include "fluxmq.ports" . | fromJson).clients }}
---
apiVersion: v1
kind: Service
{{ include "fluxmq.metadata" (dict "root" $ "name" (printf "%s-clients" $.Release.Name)) }}
spec:
  selector:
    {{- include "fluxmq.selector" $ | nindent 4 }}
  ports:
    {{- toYaml . | nindent 4 }}
{{- end }}
