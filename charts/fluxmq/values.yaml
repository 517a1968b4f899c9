image:
  repository: ghcr.io/absmach/fluxmq
  # Empty means the chart's appVersion. No release up to v0.51.0 reads the file that the operator writes.
  tag: ""
  # Such as sha256:4f2a... It decides what runs. The tag must still name that version.
  digest: ""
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

# The label app.kubernetes.io/name. Empty means fluxmq. It cannot change after the installation.
nameOverride: ""
# The BrokerCluster's name, with which every other name begins. Empty means the release's. Nor can this change.
fullnameOverride: ""

# For every object and every pod, so a change restarts the pods. They reach no selector and no volume claim.
commonLabels: {}
# For every object, but not the pods.
commonAnnotations: {}

# The operator's shard that tends this cluster. Empty means its main Deployment.
shard: ""

# The pool `main`.
main:
  # Choose at the installation: FluxMQ can neither add nor remove a member.
  replicas: 3
  resources: {}
  storage:
    # To raise it later, see docs/tasks/grow-a-disk.md.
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
  labels: {}
  # Empty means Kubernetes' default.
  loadBalancerSourceRanges: []
  loadBalancerClass: ""
  externalTrafficPolicy: ""
  ipFamilyPolicy: ""
  ipFamilies: []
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
  # Who may reach metrics.port, likewise. Empty means everybody.
  scrapers: []

# The Service <name>-clients, which has every listener.
service:
  # ClusterIP, or NodePort or LoadBalancer if every listener has a login.
  type: ClusterIP
  # Exposes listeners that have no login too. Only for a network that you trust.
  allowAnonymous: false
  annotations: {}
  labels: {}
  # Empty means Kubernetes' default.
  loadBalancerSourceRanges: []
  loadBalancerClass: ""
  externalTrafficPolicy: ""
  ipFamilyPolicy: ""
  ipFamilies: []

# An OpenTelemetry collector beside each node, since FluxMQ only pushes metrics.
# Turning it on restarts the pods. The port has no login.
metrics:
  enabled: false
  port: 9464
  collector:
    # Any build with the OTLP receiver and the Prometheus exporter.
    image: otel/opentelemetry-collector:0.155.0
    resources: {}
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

# A change in any of these restarts the pods, one at a time.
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
