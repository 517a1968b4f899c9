"""A second BrokerCluster attaches to the chart's brokers, knowing only their name server."""

import yaml

from tests.e2e.cluster import API

NAME = "attached"


def declared(cluster):
    spec = cluster.namespace.get(cluster.reference)["spec"]
    spec = {field: spec[field] for field in ("engine", "version", "admin") if field in spec}
    spec["external"] = {"bootstrap": [cluster.name_server]}
    return [{"apiVersion": API, "kind": "BrokerCluster", "metadata": {"name": NAME}, "spec": spec}]


def imported(cluster):
    options = (f"--bootstrap={cluster.name_server}", f"--engine={cluster.engine}", f"--name={NAME}")
    objects = list(
        yaml.safe_load_all(cluster.namespace.sandbox.run("brokerconfig", "import", *options).stdout)
    )
    policies = [body for body in objects if body["kind"] == "QueuePolicy"]
    assert policies
    # The chart's cluster has policies of the same names.
    for policy in policies:
        if "match" not in policy["spec"]:
            policy["spec"].setdefault("queue", policy["metadata"]["name"])
        policy["metadata"]["name"] = f"{NAME}-{policy['metadata']['name']}"
    return objects


class ExternalContract:
    def test_attaching_by_the_name_server_finds_every_broker_and_writes_nothing(self, cluster):
        manifests = yaml.safe_dump_all(declared(cluster) if cluster.acl else imported(cluster))
        before = cluster.updates_received()
        try:
            cluster.kubectl("apply", "--filename=-", input=manifests)
            cluster.await_applied(f"brokercluster/{NAME}", timeout=60)
            cluster.kubectl(
                "wait", "--filename=-", "--for=condition=Applied", "--timeout=60s", input=manifests
            )
            brokers = cluster.namespace.get(f"brokercluster/{NAME}")["status"]["brokers"]
        finally:
            cluster.kubectl("delete", "--filename=-", "--ignore-not-found", input=manifests)

        assert len(brokers) == len(cluster.brokers)
        assert cluster.updates_received() == before
