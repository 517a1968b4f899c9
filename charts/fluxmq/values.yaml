image:
  repository: ghcr.io/absmach/fluxmq
  # Empty means the chart's appVersion. No release up to v0.51.0 reads the file that the operator writes.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The FluxMQ version whose keys apply, in quotes. Empty means the one in the image's tag, or else "0.52".
version: ""

# FluxMQ's own keys, nested or dotted. The Services and the NetworkPolicy follow the listeners set here.
config: {}
#  log: {level: debug}
#  storage.queue_ack_durability: fsync
#  server.amqp091.plain.addr: ":5682"

# These go into the BrokerCluster as they are: see `kubectl explain brokercluster.spec`.
allowUnknownKeys: []
reloadOn: []
queueAccess: []
rollout: {}
drift: {}
suspend: false

# The operator's shard that tends this cluster. Empty means its main Deployment.
shard: ""

# The pool `main`.
main:
  # Choose at the installation: FluxMQ can neither add nor remove a member.
  replicas: 3
  resources: {}
  storage:
    size: 10Gi
    # Empty means the cluster's default class.
    className: ""
  nodeSelector: {}
  tolerations: []
  # Empty means that the pods prefer different nodes.
  affinity: {}

# A Service for each node, named <pod>-external, for clients outside Kubernetes.
external:
  enabled: false
  # LoadBalancer, NodePort or ClusterIP.
  type: LoadBalancer
  # The one listener that is exposed, by its port in `config`.
  port: 1883
  # Exposes that listener even if it has no login. Only for a network that you trust.
  allowAnonymous: false
  # For each of these Services. $(POD_NAME) in a value is its pod's name.
  annotations: {}
  # Optional: a DNS name for each node, in order, for ExternalDNS to publish. FluxMQ advertises no address.
  hosts: []

# The admin port has no login, and can read and delete every queue. Nor have etcd and Raft.
networkPolicy:
  enabled: true
  # The operator's pods and its shards', which alone may reach the admin port.
  operator:
    namespace: brokerconfig
    podLabels:
      app.kubernetes.io/name: brokerconfig
  # Others who may, as NetworkPolicy peers.
  admins: []
  # Who may reach the listeners beside the operator, likewise. Empty means everybody.
  clients: []

# A change in any of these restarts the pods, one at a time.
podLabels: {}
podAnnotations: {}
env: []
extraVolumes: []
extraVolumeMounts: []
priorityClassName: ""
# Keep it well above server.shutdown_timeout, all of which a broker with busy clients takes.
terminationGracePeriodSeconds: 60
podSecurityContext:
  runAsNonRoot: true
  # The image names its user, and runAsNonRoot can check only a number. Any user will do.
  # On OpenShift, set these three to null.
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

podDisruptionBudget:
  enabled: true
