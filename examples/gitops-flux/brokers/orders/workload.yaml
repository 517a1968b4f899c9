# Plain manifests that keep the pod contract. `helm template charts/kafka` gives hardened ones.
apiVersion: v1
kind: Service
metadata: {name: orders}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: orders}
  ports: [{name: broker, port: 9092}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: orders}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: orders}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orders
  labels: {brokerconfig.dev/cluster: orders}
spec:
  serviceName: orders
  replicas: 3
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext: {runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: kafka
          image: apache/kafka:4.3.1
          command: [sh, /etc/brokerconfig/start.sh]
          readinessProbe:
            tcpSocket: {port: 9092}
            periodSeconds: 2
          volumeMounts:
            - {name: config, mountPath: /etc/brokerconfig}
            - {name: secrets, mountPath: /etc/brokerconfig-secrets}
            - {name: data, mountPath: /var/lib/kafka/data}
      volumes:
        - name: config
          configMap: {name: orders-main-config}
        - name: secrets
          secret: {secretName: orders-main-secrets, optional: true}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
