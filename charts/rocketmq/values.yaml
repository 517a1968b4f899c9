# rocketmq is Apache's Java broker, rocketmq-rust the Rust one. It cannot change after the installation.
engine: rocketmq

# Brokers and name servers run their engine's image. Controllers always run Apache's. The Rust ones are amd64 only.
# To pin one, add its digest after the tag: apache/rocketmq:5.5.0@sha256:4f2a...
images:
  rocketmq: apache/rocketmq:5.5.0
  rustBroker: ghcr.io/mxsm/rocketmq-rust/broker:1.0.0
  rustNameServer: ghcr.io/mxsm/rocketmq-rust/namesrv:1.0.0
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
clients: {}
queueAccess: []
rollout: {}
drift: {}
suspend: false

# The pods whose groups are closed to writes, such as [orders-b-0]. A group can go once it is read: see docs/guards.md.
drain: []

# The label app.kubernetes.io/name. Empty means rocketmq. It cannot change after the installation.
nameOverride: ""
# The BrokerCluster's name, with which every other name begins. Empty means the release's. Nor can this change.
fullnameOverride: ""

# For every object and every pod, so a change restarts the pods. They reach no selector and no volume claim.
commonLabels: {}
# For every object, but not the pods.
commonAnnotations: {}

# The operator's shard that tends this cluster. Empty means its main Deployment.
shard: ""

auth:
  # Brokers take only signed requests, and a user may do only what its BrokerUser says. The operator generates
  # the login of the brokers, in the Secret <release>-auth. It takes the place of `acl`.
  # A broker shows that login to every user, so other namespaces get one only with clients.trustTenants: true.
  enabled: false
  # For a running cluster: open, then empty. Anonymous clients work until it is empty.
  # See "Turning logins on" in docs/rocketmq.md.
  stage: ""

acl:
  # As `auth`, with a login of your own. A Secret with the label brokerconfig.dev/readable: "true",
  # and with username, password and credentials.json, which is {"accessKey": USERNAME, "secretKey": PASSWORD}.
  secretName: ""

tls:
  # A Secret with the label brokerconfig.dev/readable: "true", and with ca.crt, tls.crt and a PKCS#8 tls.key.
  # The certificate must be for *.<statefulSet>.<namespace>.svc of each pool.
  secretName: ""
  # allow: the nodes accept TLS. prefer: the operator and Java nodes use it too. require: nothing else is
  # accepted, which only Java can do. A running cluster takes these steps one at a time, in either direction.
  mode: require

# A Service for each broker and each name server, named <pod>-external, for clients outside Kubernetes.
external:
  enabled: false
  # LoadBalancer, or ClusterIP behind a router of your own.
  type: LoadBalancer
  # Needed for load balancers, since a name server has no login. Only for a network that you trust.
  allowAnonymous: false
  # A broker advertises the port that it listens on, so this becomes its listenPort.
  port: 10911
  # For each of these Services. $(POD_NAME) in a value is its pod's name.
  annotations: {}
  labels: {}
  # Empty means Kubernetes' default.
  loadBalancerSourceRanges: []
  loadBalancerClass: ""
  externalTrafficPolicy: ""
  ipFamilyPolicy: ""
  ipFamilies: []
  # The name or address that leads to each broker's Service: group by group, and pod by pod.
  # A broker has one address, so clients and brokers inside Kubernetes dial these too. While this is
  # empty the brokers keep their inside names, and you can read the load balancers' addresses.
  hosts: []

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
    # To raise it later, see docs/tasks/grow-a-disk.md.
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

# The pools' Services. They are headless, since clients dial each broker: for other types, see `external`.
service:
  annotations: {}
  labels: {}
  ipFamilyPolicy: ""
  ipFamilies: []

# The exporter in Apache's brokers and controllers. Name servers and the Rust images have none.
# Turning it on restarts the pods. The port has no login.
metrics:
  enabled: false
  port: 5557
  # The Service <name>-metrics.
  service:
    annotations: {}
    labels: {}
  # It needs the Prometheus operator's CRDs, whose selector may ask for `labels`.
  serviceMonitor:
    enabled: false
    labels: {}
    # Empty means Prometheus's own.
    interval: ""
    scrapeTimeout: ""
    relabelings: []
    metricRelabelings: []

# For the pods of all pools. A change in any of these restarts them, one at a time.
podLabels: {}
podAnnotations: {}
env: []
extraVolumes: []
extraVolumeMounts: []
# Containers, as in a pod. They can mount the volume `data`. A pool can add its own, under the same names.
initContainers: []
sidecars: []
# For each pool that has none of its own. One with no labelSelector counts the pool's pods.
topologySpreadConstraints: []
serviceAccount:
  create: false
  # Empty means the cluster's name with `create`, and else the namespace's default account.
  name: ""
  annotations: {}
  # The brokers need no token. A sidecar may.
  automountServiceAccountToken: false
priorityClassName: ""
# The Rust broker gives itself 45 seconds to stop.
terminationGracePeriodSeconds: 90
podSecurityContext:
  runAsNonRoot: true
  # Any user will do, since a pod writes only to its volumes. On OpenShift, set these three to null.
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  # In Apache's image, only this group can read the jars.
  supplementalGroups: [3000]
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

podDisruptionBudget:
  enabled: true
