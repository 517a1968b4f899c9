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

# For the pods of both pools. A change in any of these restarts them, in a safe roll.
podLabels: {}
podAnnotations: {}
env: []
extraVolumes: []
extraVolumeMounts: []
priorityClassName: ""
serviceAccountName: ""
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
