{{- $name := printf "%s-kafka" .Release.Name }}
{{- $domain := printf "%s.svc.cluster.local" .Release.Namespace }}
{{- $servers := list }}
{{- $voters := list }}
{{- range until (int .Values.controller.replicaCount) }}
{{- $address := printf "%s-controller-%d.%s-controller-headless.%s:9093" $name . $name $domain }}
{{- $servers = append $servers $address }}
{{- $voters = append $voters (printf "%d@%s:%s" . $address (printf "voter-directory%d" . | b64enc | trimSuffix "==")) }}
{{- end }}
{{- range $role, $pool := pick .Values "controller" "broker" }}
{{- if $pool.replicaCount }}
{{- $votes := eq $role "controller" }}
{{- $serves := not $pool.controllerOnly }}
{{- $labels := include "release.labels" $ | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/component" ($votes | ternary "controller-eligible" "broker") }}
{{- $listeners := concat ($serves | ternary (list "CLIENT://:9092" "INTERNAL://:9094") list) ($votes | ternary (list "CONTROLLER://:9093") list) }}
{{- $plain := "org.apache.kafka.common.security.plain.PlainLoginModule required" }}
{{- $scram := "org.apache.kafka.common.security.scram.ScramLoginModule required" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-{{ $role }}-configuration, labels: {{ toJson $labels }}}
data:
  server.properties: |
    process.roles={{ list (and $votes "controller") (and $serves "broker") | compact | join "," }}
    controller.quorum.bootstrap.servers={{ join "," $servers }}
    controller.listener.names=CONTROLLER
    listeners={{ join "," $listeners }}
    {{- if $serves }}
    advertised.listeners=CLIENT://@HOST@:9092,INTERNAL://@HOST@:9094
    inter.broker.listener.name=INTERNAL
    {{- end }}
    listener.security.protocol.map=CONTROLLER:SASL_PLAINTEXT{{ if $serves }},CLIENT:SASL_PLAINTEXT,INTERNAL:SASL_PLAINTEXT{{ end }}
    log.dir=/bitnami/kafka/data
    logs.dir=/opt/bitnami/kafka/logs
    sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
    sasl.mechanism.controller.protocol=PLAIN
    sasl.mechanism.inter.broker.protocol=PLAIN
    {{- $logins := dict "client" list "internal" (list "inter_broker_user" "@BROKER@") "controller" (list "controller_user" "@QUORUM@") }}
    {{- range $listener, $login := $logins }}
    {{- $own := "" }}
    {{- $admitted := ` user_user1="@CLIENT@"` }}
    {{- with $login }}
    {{- $own = printf ` username=%q password=%q` (first .) (last .) }}
    {{- $admitted = printf ` user_%s=%q%s` (first .) (last .) $admitted }}
    {{- end }}
    listener.name.{{ $listener }}.plain.sasl.jaas.config={{ $plain }}{{ $own }}{{ $admitted }};
    listener.name.{{ $listener }}.scram-sha-256.sasl.jaas.config={{ $scram }}{{ $own }};
    listener.name.{{ $listener }}.scram-sha-512.sasl.jaas.config={{ $scram }}{{ $own }};
    {{- end }}
    {{- range $key, $value := $.Values.overrideConfiguration }}
    {{ $key }}={{ $value }}
    {{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}-{{ $role }}-headless, labels: {{ toJson $labels }}}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ toJson $labels }}
  ports:
    {{- if $serves }}
    - {name: tcp-interbroker, port: 9094, targetPort: interbroker}
    - {name: tcp-client, port: 9092, targetPort: client}
    {{- end }}
    {{- if $votes }}
    - {name: tcp-controller, port: 9093, targetPort: controller}
    {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ $name }}-{{ $role }}, labels: {{ toJson $labels }}}
spec:
  podSelector: {matchLabels: {{ toJson $labels }}}
  ingress: [{ports: [{port: 9092}, {port: 9093}, {port: 9094}]}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ $name }}-{{ $role }}, labels: {{ toJson $labels }}}
spec: {maxUnavailable: 1, selector: {matchLabels: {{ toJson $labels }}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}-{{ $role }}, labels: {{ toJson $labels }}}
spec:
  replicas: {{ $pool.replicaCount }}
  serviceName: {{ $name }}-{{ $role }}-headless
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate}
  selector: {matchLabels: {{ toJson $labels }}}
  template:
    metadata:
      labels: {{ merge (dict "helm.sh/chart" "kafka-32.4.4") $labels | toJson }}
      annotations: {checksum/configuration: "0"}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      securityContext: {fsGroup: 1001, fsGroupChangePolicy: Always, seccompProfile: {type: RuntimeDefault}}
      initContainers:
        - name: prepare-config
          image: {{ $.Values.image }}
          securityContext: &unprivileged
            runAsUser: 1001
            runAsGroup: 1001
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          command:
            - sh
            - -ec
            - |
              sed -e "s/@HOST@/$HOSTNAME.{{ $name }}-{{ $role }}-headless.{{ $domain }}/g" \
                -e "s/@CLIENT@/$(cat /passwords/client-passwords)/g" \
                -e "s/@BROKER@/$(cat /passwords/inter-broker-password)/g" \
                -e "s/@QUORUM@/$(cat /passwords/controller-password)/g" \
                /configmaps/server.properties > /config/server.properties
              echo "node.id=$(expr {{ $pool.minId }} + ${HOSTNAME##*-} || true)" >> /config/server.properties
          volumeMounts:
            - {name: kafka-configmaps, mountPath: /configmaps}
            - {name: kafka-config, mountPath: /config}
            - {name: kafka-sasl, mountPath: /passwords}
      containers:
        - name: kafka
          image: {{ $.Values.image }}
          securityContext: *unprivileged
          command:
            - sh
            - -ec
            - |
              file=/opt/bitnami/kafka/config/server.properties
              user="name=user1,password=$(cat $KAFKA_CLIENT_PASSWORDS_FILE)"
              kafka-storage.sh format --ignore-formatted --config $file --cluster-id $KAFKA_KRAFT_CLUSTER_ID \
                --add-scram "SCRAM-SHA-256=[$user]" --add-scram "SCRAM-SHA-512=[$user]" \
                {{ if $votes }}--feature=kraft.version=1 --initial-controllers={{ join "," $voters }}{{ else }}--no-initial-controllers{{ end }}
              exec kafka-server-start.sh $file
          env:
            - {name: KAFKA_HEAP_OPTS, value: -Xms256m -Xmx512m}
            - {name: BITNAMI_DEBUG, value: "false"}
            - {name: KAFKA_CLIENT_PASSWORDS_FILE, value: /opt/bitnami/kafka/config/secrets/client-passwords}
            - name: KAFKA_KRAFT_CLUSTER_ID
              valueFrom: {secretKeyRef: {name: {{ $name }}-kraft, key: cluster-id}}
          ports:
            {{- if $votes }}
            - {name: controller, containerPort: 9093}
            {{- end }}
            {{- if $serves }}
            - {name: client, containerPort: 9092}
            - {name: interbroker, containerPort: 9094}
            {{- end }}
          livenessProbe: {exec: {command: ["true"]}, timeoutSeconds: 30}
          readinessProbe: {tcpSocket: {port: {{ $votes | ternary "controller" "client" }}}, periodSeconds: 2}
          volumeMounts:
            - {name: data, mountPath: /bitnami/kafka}
            - {name: logs, mountPath: /opt/bitnami/kafka/logs}
            - {name: kafka-config, mountPath: /opt/bitnami/kafka/config/server.properties, subPath: server.properties}
            - {name: kafka-sasl, mountPath: /opt/bitnami/kafka/config/secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: kafka-configmaps, configMap: {name: {{ $name }}-{{ $role }}-configuration}}
        - {name: kafka-sasl, projected: {sources: [{secret: {name: {{ $name }}-user-passwords}}]}}
        - {name: kafka-config, emptyDir: {}}
        - {name: logs, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 8Gi}}}
{{- end }}
{{- end }}
