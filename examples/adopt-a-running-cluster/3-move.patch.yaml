# kubectl patch statefulset orders --patch-file 3-move.patch.yaml
# The operator then moves the brokers onto its files, one at a time.
spec:
  updateStrategy: {type: OnDelete, rollingUpdate: null}
  template:
    spec:
      containers:
        - name: kafka
          command: [sh, /etc/brokerconfig/start.sh]
          volumeMounts:
            - {name: brokerconfig, mountPath: /etc/brokerconfig}
      volumes:
        - name: brokerconfig
          configMap: {name: orders-main-config}
