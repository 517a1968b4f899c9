# On top of values.yaml: a listener whose key and certificate come straight from a Secret.
# Adding the listener takes a rolling restart. Renewing the Secret afterwards is live.
main:
  config:
    listeners: SASL_SSL://:9092,APPS://:9094
    listener.security.protocol.map: SASL_SSL:SASL_SSL,APPS:SSL,CONTROLLER:SASL_SSL
    listener.name.apps.ssl.keystore.type: PEM
    listener.name.apps.ssl.keystore.key:
      secretKeyRef: {name: apps-tls, key: tls.key}
    listener.name.apps.ssl.keystore.certificate.chain:
      secretKeyRef: {name: apps-tls, key: tls.crt}
