# helm install orders charts/kafka --values values.yaml
# docs/security.md says what the two Secrets must hold.
controllers: {replicas: 3}
tls: {secretName: orders-tls}
sasl:
  secretName: orders-users
  scram: [SCRAM-SHA-512]
config:
  authorizer.class.name: org.apache.kafka.metadata.authorizer.StandardAuthorizer
  super.users: User:admin
