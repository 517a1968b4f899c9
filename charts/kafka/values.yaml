image:
  repository: apache/kafka
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:4f2a... It decides what runs. The tag must still name that version.
  digest: ""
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
clients: {}
reloadOn: []
queueAccess: []
rollout: {}
drift: {}
suspend: false
balance: {}
# Feature levels by name, such as {metadata.version: "4.3"}: see docs/upgrades.md.
features: {}

# The pods to empty, such as [orders-3]. A pool's `replicas` can be lowered once they are: see docs/guards.md.
drain: []

# Keys of an adopted cluster that may change though `config` lacks them: see docs/adoption.md.
acceptChanges: []

# Further objects of this release, as they are.
extraObjects: []

# The label app.kubernetes.io/name. Empty means kafka. It cannot change after the installation.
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
  # Every listener takes a login, and a user may do only what its BrokerUser says. The operator generates the
  # login of the nodes, in the Secret <release>-auth. It goes with `tls`, and takes the place of `sasl`.
  enabled: false
  # For a running cluster: open, then nodes, then empty. Anonymous clients work until it is empty.
  # See "Turning logins on" in docs/kafka.md.
  stage: ""
  # The protocol of port 9092 before the first stage: PLAINTEXT or SSL. Empty means SSL if `tls` is set.
  migrateFrom: ""

# For a running cluster, see docs/tasks/turn-on-tls.md, and for `sasl` "Changing a protocol" in docs/rollouts.md.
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

# A listener for clients outside Kubernetes, with a Service for each broker, named <pod>-external.
# It has the protocol and the login of port 9092, so it needs `auth`, `sasl` or client certificates.
external:
  enabled: false
  # LoadBalancer, NodePort, or ClusterIP behind a router of your own.
  type: LoadBalancer
  # The port that clients dial. With NodePort, a broker has this port plus its id, so choose one such as 30000.
  port: 9094
  # For each of these Services. $(POD_NAME) in a value is its pod's name.
  annotations: {}
  labels: {}
  # Empty means Kubernetes' default.
  loadBalancerSourceRanges: []
  loadBalancerClass: ""
  externalTrafficPolicy: ""
  ipFamilyPolicy: ""
  ipFamilies: []
  # The name or address that leads to each broker's Service: pool by pool, and pod by pod. With NodePort, one can
  # serve for all. While this is empty there are only the Services, and you can read the load balancers' addresses.
  hosts: []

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
    # To raise it later, see docs/tasks/grow-a-disk.md.
    size: 10Gi
    # Empty means the cluster's default class.
    className: ""
    # Empty means /var/lib/kafka/data.
    mountPath: ""
    # In place of size and className. One must be named data.
    volumeClaimTemplates: []
  nodeSelector: {}
  tolerations: []
  # Empty means that a pool's pods prefer different nodes.
  affinity: {}
  topologySpreadConstraints: []
  # The name, the headless Service and the selector's labels of a StatefulSet that another chart made: see
  # docs/bitnami.md. Empty means our own. They cannot change after the installation.
  statefulSet: ""
  serviceName: ""
  selector: {}

# One pool per rack instead of `main`, each with its name as broker.rack and otherwise main's values.
racks: []
#  - {name: a, firstId: 0, replicas: 1, nodeSelector: {topology.kubernetes.io/zone: eu-west-1a}}
#  - {name: b, firstId: 100, replicas: 1, nodeSelector: {topology.kubernetes.io/zone: eu-west-1b}}

# The pool `controllers`. With any at the installation, `main` has only brokers. To lower replicas, drain first.
controllers:
  replicas: 0
  firstId: 1000
  # Whether they hold partitions too, beside the brokers of `main`.
  alsoBrokers: false
  config: {}
  heap: ""
  resources: {}
  storage:
    size: 5Gi
    className: ""
    mountPath: ""
    volumeClaimTemplates: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  statefulSet: ""
  serviceName: ""
  selector: {}

# The pools' Services. They are headless, since clients dial each broker: for other types, see `external`.
service:
  annotations: {}
  labels: {}
  ipFamilyPolicy: ""
  ipFamilies: []

# Prometheus's JMX exporter, as an agent in each node.
# Turning it on restarts the pods. The port has no login.
metrics:
  enabled: false
  port: 9404
  jmx:
    # An init container downloads the jar once for each volume, and checks it.
    url: https://repo.maven.apache.org/maven2/io/prometheus/jmx/jmx_prometheus_javaagent/1.0.1/jmx_prometheus_javaagent-1.0.1.jar
    sha256: 7d61f737fd661610ccc14aea79764faa1ea94a340cbc8f0029b3d2edea3d80c1
    # In place of the download: an image that has cp, and the jar at this path.
    image: ""
    path: ""
    # The exporter's own configuration. Empty means files/jmx-exporter.yaml. A change restarts nothing.
    config: {}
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

# For the pods of both pools. A change in any of these restarts them, in a safe roll.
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
dnsPolicy: ""
dnsConfig: {}
# A broker hands over its partitions before it stops, which takes longer the more it leads.
terminationGracePeriodSeconds: 120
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
  # With `rollout.by: Rack`, no more pods than this restart together, so set it to the size of a rack.
  # A budget knows no racks: node drains may then take as many pods from different ones.
  maxUnavailable: 1
