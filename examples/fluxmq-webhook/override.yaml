# Tells a service of every disconnection, with a token from a Secret. Neither this nor a new token restarts a node.
apiVersion: v1
kind: Secret
metadata:
  name: presence
  labels: {brokerconfig.dev/readable: "true"}
stringData:
  token: Bearer replace-me
---
apiVersion: brokerconfig.dev/v1alpha1
kind: BrokerOverride
metadata: {name: presence}
spec:
  clusterRef: {name: orders}
  target: {all: true}
  config:
    webhook:
      enabled: true
      endpoints:
        - name: presence
          url: http://presence:8080/events
          events: [client.disconnected]
          headers:
            Authorization: {secretKeyRef: {name: presence, key: token}}
