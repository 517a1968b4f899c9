apiVersion: apps/v1
kind: Deployment
metadata: {name: billing, namespace: pay}
spec:
  selector:
    matchLabels: {app: billing}
  template:
    metadata:
      labels: {app: billing}
    spec:
      containers:
        - name: billing
          image: registry.example.com/billing:1.0
          args: [--kafka-config=/etc/kafka/client.properties]
          # With no subPath, so that a rotation reaches the file.
          volumeMounts: [{name: kafka, mountPath: /etc/kafka, readOnly: true}]
      volumes: [{name: kafka, secret: {secretName: billing}}]
