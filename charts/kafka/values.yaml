image:
  repository: apache/kafka
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The Kafka version whose keys apply, in quotes. Empty means the one that the image's tag starts with.
version: ""

# Kafka's own keys, for every node. The operator applies them live where Kafka can.
config: {}
#  log.retention.hours: 72
#  num.io.threads: 8

# These go into the BrokerCluster as they are: see `kubectl explain brokercluster.spec`.
allowUnknownKeys: []
admin: {}
reloadOn: []
queueAccess: []
rollout: {}
drift: {}
suspend: false

# The operator's shard that tends this cluster. Empty means its main Deployment.
shard: ""

# To turn `tls` or `sasl` on for a running cluster, see "Changing a protocol" in docs/rollouts.md.
# Both Secrets need the label brokerconfig.dev/readable: "true".
tls:
  # A Secret with ca.crt and the key store. A renewed certificate is served with no restart.
  secretName: ""
  # Its key that holds the PKCS#8 private key and the certificate chain, as one PEM file.
  keystoreKey: tls-combined.pem
sasl:
  # A Secret with jaas.conf, the PLAIN login module of the nodes, and the operator's username and password.
  secretName: ""
  # Further mechanisms for clients: SCRAM-SHA-256, SCRAM-SHA-512.
  scram: []

# The pool `main`: brokers that are also the controllers, unless `controllers.replicas` is set.
main:
  replicas: 3
  # A node's id is firstId plus its pod's ordinal. It cannot change after the installation.
  firstId: 0
  # Keys for this pool alone. They beat `config`.
  config: {}
  # JVM heap options, such as "-Xms4g -Xmx4g". Empty means the image's, which is 1 GiB.
  heap: ""
  resources: {}
  storage:
    size: 10Gi
    # Empty means the cluster's default class.
    className: ""
  nodeSelector: {}
  tolerations: []
  # Empty means that a pool's pods prefer different nodes.
  affinity: {}

# One pool per rack instead of `main`, each with its name as broker.rack and otherwise main's values.
racks: []
#  - {name: a, firstId: 0, replicas: 1, nodeSelector: {topology.kubernetes.io/zone: eu-west-1a}}
#  - {name: b, firstId: 100, replicas: 1, nodeSelector: {topology.kubernetes.io/zone: eu-west-1b}}

# The pool `controllers`. Choose at the installation: the quorum's members are fixed at first boot.
controllers:
  replicas: 0
  firstId: 1000
  config: {}
  heap: ""
  resources: {}
  storage:
    size: 5Gi
    className: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# For the pods of both pools. A change in any of these restarts them, in a safe roll.
podLabels: {}
podAnnotations: {}
env: []
extraVolumes: []
extraVolumeMounts: []
priorityClassName: ""
# A broker hands over its partitions before it stops, which takes longer the more it leads.
terminationGracePeriodSeconds: 120
podSecurityContext:
  runAsNonRoot: true
  # The image names its user, and runAsNonRoot can check only a number.
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

podDisruptionBudget:
  enabled: true
  # With `rollout.by: Rack`, no more pods than this restart together, so set it to the size of a rack.
  # A budget knows no racks: node drains may then take as many pods from different ones.
  maxUnavailable: 1
