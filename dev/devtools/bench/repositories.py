"""Made-up manifests for the part `offline`: thirty teams' policies, and brokers with an override each."""

import random
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from brokerconfig.api import names
from brokerconfig.engines.registry import find_engine

Body = dict[str, Any]

_TEAMS = 30
_NAMESPACE = "brokers"
_NOUNS = ("orders", "invoices", "clicks", "audit", "mail", "stock", "prices", "sessions", "alerts")
_AGES = [*(f"{hours}h" for hours in range(1, 49)), *(f"{days}d" for days in range(3, 91))]
_SIZES = [f"{size}Gi" for size in range(1, 65)]
_ROCKETMQ_KEYS: dict[str, list[Any]] = {
    "perm": ["RW", "R", "W"],
    "order": [True, False],
    "message.type": ["NORMAL", "FIFO", "DELAY", "TRANSACTION"],
    "topicFilterType": ["SINGLE_TAG", "MULTI_TAG"],
    "reserve.time": list(range(1, 200)),
}
_KEYS: dict[str, dict[str, list[Any]]] = {
    "kafka": {
        "compression.type": ["zstd", "lz4", "snappy", "producer"],
        "max.message.bytes": [size << 18 for size in range(1, 33)],
        "segment.bytes": [f"{size}Mi" for size in range(64, 1025, 64)],
        "segment.ms": [f"{hours}h" for hours in range(1, 25)],
        "cleanup.policy": ["delete", "compact,delete"],
        "message.timestamp.type": ["CreateTime", "LogAppendTime"],
    },
    "rocketmq": _ROCKETMQ_KEYS,
    "rocketmq-rust": _ROCKETMQ_KEYS,
    "fluxmq": {
        "limits.max_message_size": [size << 18 for size in range(1, 33)],
        "retention.max_length_messages": [count * 50_000 for count in range(1, 100)],
    },
}


def write_teams(folder: Path, engine: str, count: int, edited: bool) -> None:
    """A file for each team. The edit changes one policy in 20, and replaces one in 100 with a new one."""
    folder.mkdir(parents=True)
    _write(folder / "cluster.yaml", _cluster(engine, 3, {"queueAccess": list(_grants(engine))}))
    for team in range(_TEAMS):
        policies = (_policy(engine, team, index, edited) for index in range(team, count, _TEAMS))
        _write(folder / f"team{team}.yaml", policies)


def write_brokers(file: Path, count: int, seed: int, edited: bool) -> None:
    """Kafka. No two overrides are alike, nor those of two seeds. The edit changes every override."""
    overrides = []
    for index in range(count):
        rate = (50 << 20) + 1000 * seed + 2 * index + edited
        config = {"log.cleaner.io.max.bytes.per.second": rate, "num.io.threads": 8 + index % 5}
        spec = {"clusterRef": {"name": "orders"}, "target": {"brokers": [f"orders-{index}"]}}
        overrides.append(_ours("BrokerOverride", f"tune-{index}", _NAMESPACE, spec | {"config": config}))
    _write(file, [*_cluster("kafka", count, {}), *overrides])


def _is_tenant(team: int) -> bool:
    return team % 3 > 0


def _grants(engine: str) -> Iterator[Body]:
    for team in filter(_is_tenant, range(_TEAMS)):
        selector = {"matchLabels": {"kubernetes.io/metadata.name": f"team{team}"}}
        limits = {"limits": {"queues": 1000, "partitions": 50_000}} if team % 3 == 2 else {}
        yield {"namespaceSelector": selector, "queues": [f"team{team}-*"], **limits}


def _policy(engine: str, team: int, index: int, edited: bool) -> Body:
    """Each team's first two are patterns: one for all its queues, and one for a ninth of them."""
    place = index // _TEAMS
    index += 1_000_000 if edited and place % 100 == 50 else 0
    chance = random.Random(index)
    noun = chance.choice(_NOUNS)
    name, keys = f"team{team}-{noun}-{index}", _KEYS[engine]
    spec: Body = {"clusterRef": {"name": "orders", **({"namespace": _NAMESPACE} if _is_tenant(team) else {})}}
    if place < 2:
        spec |= {"match": f"team{team}-{noun if place else ''}*", "priority": place}
    elif engine != "fluxmq":
        spec |= {"partitions": chance.choice((1, 2, 3, 4, 6, 8, 12, 16, 24, 32))}
        spec |= {"replicas": 3} if engine == "kafka" and chance.random() < 0.7 else {}
    chance.seed(f"edit {index}" if edited and place % 20 == 10 else f"keys {index}")
    if not engine.startswith("rocketmq"):
        size = {"maxBytes": chance.choice(_SIZES)} if chance.random() < 0.5 else {}
        spec["retention"] = {"maxAge": chance.choice(_AGES), **size}
    chosen = chance.sample(sorted(keys), chance.randint(1, min(3, len(keys))))
    spec["config"] = {key: chance.choice(keys[key]) for key in chosen}
    body = _ours("QueuePolicy", name, f"team{team}" if _is_tenant(team) else _NAMESPACE, spec)
    body["metadata"] |= {"labels": {"app.kubernetes.io/part-of": noun}} if team % 2 else {}
    return body


def _cluster(engine: str, brokers: int, more: Body) -> list[Body]:
    found = find_engine(engine)
    assert found
    pools: list[Body] = [{"name": "main", "statefulSet": "orders"}]
    if engine.startswith("rocketmq"):
        pools.append({"name": "names", "statefulSet": "names", "roles": ["nameserver"]})
        more = {**more, "rollout": {"whenUnsafe": "Proceed"}}
    version = "4.3" if engine == "kafka" else found.versions[-1]
    spec = {"engine": engine, "version": version, "pools": pools, **more}
    workloads = (_stateful_set(pool["statefulSet"], pool["name"], brokers) for pool in pools)
    return [_ours("BrokerCluster", "orders", _NAMESPACE, spec), *workloads]


def _stateful_set(name: str, pool: str, replicas: int) -> Body:
    mounts = [{"name": "config", "mountPath": names.CONFIG_DIRECTORY}]
    pod = {
        "containers": [{"name": "broker", "image": "broker:1", "volumeMounts": mounts}],
        "volumes": [{"name": "config", "configMap": {"name": names.config_map_name("orders", pool)}}],
    }
    spec = {
        "serviceName": name,
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "updateStrategy": {"type": "OnDelete"},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    metadata = {"name": name, "namespace": _NAMESPACE, "labels": {names.CLUSTER_LABEL: "orders"}}
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec}


def _ours(kind: str, name: str, namespace: str, spec: Body) -> Body:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": f"{names.GROUP}/{names.VERSION}", "kind": kind, "metadata": metadata, "spec": spec}


def _write(file: Path, bodies: Iterable[Body]) -> None:
    file.write_text(yaml.dump_all(bodies, Dumper=yaml.CSafeDumper, sort_keys=False))
