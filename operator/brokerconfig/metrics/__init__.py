"""What Prometheus is told. A label's value is a cluster's or a shard's name, or comes from a fixed set."""

Cluster = tuple[str, str]

# Not `cluster`, which many installations add to every series for the Kubernetes cluster.
CLUSTER_LABELS = ("namespace", "broker_cluster")
# For objects that name a missing BrokerCluster. Such names would make the label unbounded.
NO_CLUSTER: Cluster = ("", "")
# Not `shard`, which a sharded Prometheus may add. It is empty for the main Deployment.
SHARD = "operator_shard"
