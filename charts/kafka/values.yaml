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
rollout: {}
drift: {}
suspend: false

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

# For the pods of both pools. A change in any of these restarts them, one at a time.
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
