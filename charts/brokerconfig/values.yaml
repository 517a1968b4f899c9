image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One replica reconciles, and all serve admission.
replicas: 2

# Further Deployments, each of `replicas` pods, such as [a, b]. A BrokerCluster chooses one by the label
# brokerconfig.dev/shard. The main Deployment reconciles the other clusters, and serves admission.
shards: []

crds:
  # They are upgraded with the chart, and kept when it is uninstalled.
  install: true

# Serve only these namespaces, which must exist. Empty means all.
watchNamespaces: []

# The hosts that a BrokerCluster's spec.external may reach, such as ["*.kafka.example.com", 10.20.0.0/24].
# They must cover what the brokers advertise, and a token endpoint. The Services and pods of a BrokerCluster's
# own namespace need no entry.
externalHosts: []

# What the operator lends to BrokerClusters to log in with. Whoever can write a BrokerCluster in one of these
# namespaces can have it sent to a pod of their own, so give it no rights beyond their brokers.
identities:
  # For spec.admin.auth.oauth.tokenFile. Each has a name, namespaces, and either the audience of a token of
  # the operator's service account, or a secret in the operator's namespace:
  #   - {name: kafka, namespaces: [shop], audience: kafka-shop}
  #   - {name: kafka, namespaces: [billing], secret: {name: billing-token, key: token}}
  tokens: []
  aws:
    # Where AWS_MSK_IAM with no secretRef uses the operator's own AWS identity.
    namespaces: []

serviceAccount:
  # Such as eks.amazonaws.com/role-arn.
  annotations: {}

admissionPolicy:
  # Have the API server refuse the operator any write beyond the brokers' own pods and objects.
  enabled: true

# Both stand aside while the operator is down.
guards:
  # Refuse a scale-down that would strand replicas or a voter.
  scaleDown: true
  # Refuse an eviction, as by a node drain, while the cluster cannot spare that broker.
  evictions: true

roles:
  # ClusterRoles for you to bind: brokerconfig-view, -edit-queues, -edit-users and -edit-clusters.
  enabled: true
  # Let Kubernetes' `view` read our kinds, and its `edit` and `admin` write QueuePolicies and BrokerUsers.
  aggregate: true
  # Let `admin` also write BrokerClusters and BrokerOverrides.
  aggregateClusters: false

certManager:
  # Have cert-manager issue and inject the webhook's certificate, in place of the operator.
  enabled: false
  # Your own issuer, as {name, kind}. Empty means a private authority that the chart sets up.
  issuerRef: {}

webhook:
  port: 9443
  # How long a stopping replica goes on answering, while its endpoint is removed.
  drainSeconds: 5

podDisruptionBudget:
  enabled: true

monitoring:
  # This and `alerts` need the Prometheus operator's CRDs. Its selectors may ask for `labels`.
  serviceMonitor:
    enabled: false
    # Empty means Prometheus's own.
    interval: ""
    labels: {}
  alerts:
    enabled: false
    # The names of alerts to leave out.
    disabled: []
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# debug, info, warning or error.
logLevel: info

resources:
  requests:
    cpu: 50m
    memory: 160Mi
  limits:
    memory: 512Mi

# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Empty means that replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
