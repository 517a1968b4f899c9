"""The objects that a user would apply."""

from typing import NamedTuple

from brokerconfig.api import names

NAMESPACE = "shop"
CLUSTER = "orders"
IMAGE = "kafka:1"


class Pool(NamedTuple):
    name: str
    stateful_set: str
    roles: tuple[str, ...]
    first_id: int
    replicas: int
    rack: str = ""


_BOTH = ("broker", "controller")
_RACKS = [("main", "orders", 0, "a"), ("east", "east", 10, "b"), ("west", "west", 20, "c")]
_QUORUM = Pool("quorum", "quorum", ("controller",), 100, 3)

LAYOUTS = {
    "combined": [Pool("main", "orders", _BOTH, 0, 3)],
    "single": [Pool("main", "orders", _BOTH, 0, 1)],
    "split": [Pool("main", "orders", ("broker",), 0, 3), _QUORUM],
    "racks": [Pool(name, owner, _BOTH, first, 2, rack) for name, owner, first, rack in _RACKS],
    "split racks": [
        *(Pool(name, owner, ("broker",), first, 2, rack) for name, owner, first, rack in _RACKS),
        _QUORUM,
    ],
    "voters in one rack": [
        Pool("main", "orders", ("broker",), 0, 2, "a"),
        Pool("east", "east", _BOTH, 10, 3, "b"),
        Pool("west", "west", _BOTH, 20, 1, "c"),
    ],
}


def topics(pools):
    """The replicas of each topic's one partition: with racks, one in each."""
    racks = [pool for pool in pools if pool.rack]
    if not racks:
        return {"payments": tuple(range(pools[0].replicas))}
    return {
        f"payments{index or ''}": tuple(pool.first_id + index % pool.replicas for pool in racks)
        for index in range(max(pool.replicas for pool in racks))
    }


def cluster(pools):
    specs = [
        {
            "name": pool.name,
            "statefulSet": pool.stateful_set,
            "roles": list(pool.roles),
            "firstId": pool.first_id,
        }
        | ({"config": {"broker.rack": pool.rack}} if pool.rack else {})
        for pool in pools
    ]
    rollout = {"timeout": "10s"} | ({"by": "Rack"} if pools[0].rack else {})
    return {
        "metadata": {"name": CLUSTER, "namespace": NAMESPACE},
        "spec": {"engine": "kafka", "version": "4.3", "pools": specs, "rollout": rollout},
    }


def override(name, config, target, **fields):
    return {
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {"clusterRef": {"name": CLUSTER}, "target": target, "config": config, **fields},
    }


def policy(name, spec):
    """A pattern over all topics if it is named "pattern", and otherwise a claim on the topic `invoices`."""
    subject = {"match": "*"} if name == "pattern" else {"queue": "invoices"}
    return {
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {"clusterRef": {"name": CLUSTER}, **subject, **spec},
    }


def stateful_set(pool, template):
    return {
        "metadata": {"name": pool.stateful_set, "labels": {names.CLUSTER_LABEL: CLUSTER}},
        "spec": {
            "serviceName": pool.stateful_set,
            "replicas": pool.replicas,
            "selector": {"matchLabels": {"app": pool.stateful_set}},
            "updateStrategy": {"type": "OnDelete"},
            "template": template,
        },
    }


def pod_template(pool, image=IMAGE, flags=(), mounted=True):
    """A flag is a `key=value` that beats the file."""
    volume = {"name": "config", "configMap": {"name": names.config_map_name(CLUSTER, pool.name)}}
    mounts = [{"name": "config", "mountPath": names.CONFIG_DIRECTORY}] if mounted else []
    container = {"name": "kafka", "image": image, "args": list(flags), "volumeMounts": mounts}
    return {"spec": {"containers": [container], "volumes": [volume] if mounted else []}}


def plain_file(node_id, config):
    """For a node that was set up without the operator."""
    voters = ",".join(f"{ordinal}@orders-{ordinal}.orders:9093" for ordinal in range(3))
    values = {
        "node.id": node_id,
        "process.roles": "broker,controller" if node_id < 3 else "broker",
        "controller.quorum.voters": voters,
        "controller.listener.names": "CONTROLLER",
        "listeners": "PLAINTEXT://:9092,CONTROLLER://:9093" if node_id < 3 else "PLAINTEXT://:9092",
        "log.dirs": "/var/lib/kafka/data/log",
        "min.insync.replicas": 2,
        **config,
    }
    return "# cluster-id=set-up-by-hand\n" + "".join(f"{key}={value}\n" for key, value in values.items())
