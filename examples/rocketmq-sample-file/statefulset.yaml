# The least that runs it. The image must have the name server too.
apiVersion: v1
kind: Service
metadata: {name: docs}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: docs}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: docs
  labels: {brokerconfig.dev/cluster: docs}
spec:
  replicas: 1
  serviceName: docs
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app: docs}
  template:
    metadata:
      labels: {app: docs}
    spec:
      securityContext: {fsGroup: 10001}
      containers:
        - name: broker
          image: localhost/rocketmq-rust:with-name-server
          command: [sh, /etc/brokerconfig/start.sh]
          readinessProbe:
            tcpSocket: {port: 10911}
            periodSeconds: 2
          volumeMounts:
            - {name: config, mountPath: /etc/brokerconfig}
            - {name: data, mountPath: /var/lib/rocketmq}
      volumes:
        - name: config
          configMap: {name: docs-main-config}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
