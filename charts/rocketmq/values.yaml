# rocketmq is Apache's Java broker, rocketmq-rust the Rust one. It cannot change after the installation.
engine: rocketmq

# Brokers and name servers run their engine's image. Controllers always run Apache's.
images:
  rocketmq: apache/rocketmq:5.5.0
  rustBroker: ghcr.io/mxsm/rocketmq-rust/broker:1.0.0-02f1a19a132e
  rustNameServer: ghcr.io/mxsm/rocketmq-rust/namesrv:1.0.0-02f1a19a132e
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The version whose keys apply, in quotes. Empty means the one that the broker image's tag starts with.
version: ""

# RocketMQ's own keys. Those of name servers and controllers begin with "nameserver." and "controller.".
config: {}
#  autoCreateTopicEnable: false
#  fileReservedTime: 7d

# These go into the BrokerCluster as they are: see `kubectl explain brokercluster.spec`.
allowUnknownKeys: []
admin: {}
queueAccess: []
rollout: {}
drift: {}
suspend: false

# The operator's shard that tends this cluster. Empty means its main Deployment.
shard: ""

acl:
  # Turns authentication and authorization on. A Secret with the label brokerconfig.dev/readable: "true",
  # and with username, password and credentials.json, which is {"accessKey": USERNAME, "secretKey": PASSWORD}.
  secretName: ""

# One pool for each replica group, named <release>-<name>. Its first pod is the master.
groups:
  - name: a
  - name: b

# For every group, unless the group sets the same field.
brokers:
  replicas: 2
  # Keys for these brokers alone. They beat `config`.
  config: {}
  # JVM options, such as "-Xms4g -Xmx4g". Empty means a heap of a quarter of the memory limit.
  javaOptions: ""
  resources: {}
  storage:
    size: 10Gi
    # Empty means the cluster's default class.
    className: ""
  nodeSelector: {}
  tolerations: []
  # Empty means that a pool's pods prefer different nodes.
  affinity: {}

# Scaling them changes the brokers' namesrvAddr, which is live in Java and takes a roll in Rust.
nameServers:
  replicas: 1
  config: {}
  javaOptions: ""
  resources: {}
  storage:
    size: 1Gi
    className: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# With any, the controllers elect the masters. Choose at the installation: the quorum is fixed at first boot.
controllers:
  replicas: 0
  config: {}
  javaOptions: ""
  resources: {}
  storage:
    size: 5Gi
    className: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}

# For the pods of all pools. A change in any of these restarts them, one at a time.
podLabels: {}
podAnnotations: {}
env: []
extraVolumes: []
extraVolumeMounts: []
priorityClassName: ""
# The Rust broker gives itself 45 seconds to stop.
terminationGracePeriodSeconds: 90
podSecurityContext:
  runAsNonRoot: true
  # Any user will do, since a pod writes only to its volumes.
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

podDisruptionBudget:
  enabled: true
