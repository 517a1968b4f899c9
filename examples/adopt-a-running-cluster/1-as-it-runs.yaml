# Three Kafka nodes from plain manifests, which know nothing of brokerconfig.
apiVersion: v1
kind: Service
metadata: {name: orders}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: orders}
  ports: [{name: broker, port: 9092}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: orders}
spec:
  serviceName: orders
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      enableServiceLinks: false
      securityContext: {runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: kafka
          image: apache/kafka:4.3.1
          command:
            - sh
            - -ec
            - |
              cat > /tmp/server.properties <<END
              node.id=${HOSTNAME##*-}
              process.roles=broker,controller
              controller.quorum.voters=0@orders-0.orders:9093,1@orders-1.orders:9093,2@orders-2.orders:9093
              controller.listener.names=CONTROLLER
              listeners=PLAINTEXT://:9092,CONTROLLER://:9093
              advertised.listeners=PLAINTEXT://$HOSTNAME.orders:9092,CONTROLLER://$HOSTNAME.orders:9093
              log.dirs=/var/lib/kafka/data/topics
              log.retention.hours=96
              END
              /opt/kafka/bin/kafka-storage.sh format -t cGxhaW4tbWFuaWZlc3RzIQ -c /tmp/server.properties --ignore-formatted
              exec /opt/kafka/bin/kafka-server-start.sh /tmp/server.properties
          readinessProbe:
            tcpSocket: {port: 9092}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /var/lib/kafka/data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
