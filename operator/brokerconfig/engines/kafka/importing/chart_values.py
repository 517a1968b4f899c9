"""The values with which charts/kafka takes over another chart's StatefulSets, such as Bitnami's, in place."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from brokerconfig.engines.importing import CannotImportError, ChartValues, Release
from brokerconfig.engines.kafka import BROKER, CONTROLLER
from brokerconfig.engines.kafka.config import addresses

Json = dict[str, Any]

_NAME_LABEL = "app.kubernetes.io/name"
_INSTANCE_LABEL = "app.kubernetes.io/instance"
_DATA = "data"
_BY_HAND = "move it by hand, as in docs/adoption.md"

# What Bitnami's chart has only for its own start scripts and its exporter.
_BITNAMIS_KEYS = ("logs.dir",)
_BITNAMIS_INIT_CONTAINERS = ("prepare-config", "volume-permissions", "auto-discovery")
_BITNAMIS_VOLUMES = ("logs", "tmp", "kafka-config", "init-shared", "kafka-sasl", "log4j2-config")
_BITNAMIS_VARIABLES = re.compile(
    r"BITNAMI_|JMX_PORT$|KAFKA_(CFG|KRAFT|CLIENT|INTER_BROKER|CONTROLLER|INITIAL_CONTROLLERS)(_|$)"
)
_BITNAMIS_EXPORTER = "jmx-exporter"
_HEAP = "KAFKA_HEAP_OPTS"
_OLD_CHARTS_METADATA = re.compile(
    r"checksum/|(meta\.)?helm\.sh/|kubectl\.kubernetes\.io/|argocd\.argoproj\.io/tracking-id"
    r"|app\.kubernetes\.io/(managed-by|version)$"
)


def chart_values(release: Release) -> ChartValues:
    spec = release.cluster["spec"]
    pools = _by_chart_pool(spec["pools"])
    workloads = {name: release.stateful_sets[pool["statefulSet"]] for name, pool in pools.items()}
    for workload in workloads.values():
        _require_fit(workload, release.cluster["metadata"]["name"])
    of_pods = {name: _for_all_pods(workload) for name, workload in workloads.items()}
    values = {
        **of_pods["main"],
        **{field: spec[field] for field in ("admin", "config", "allowUnknownKeys") if field in spec},
        # Left empty, it follows the image when that changes.
        "version": "" if of_pods["main"]["image"]["tag"].startswith(spec["version"]) else spec["version"],
        "acceptChanges": [key for key in _BITNAMIS_KEYS if key in release.rejected_keys],
        **{name: _pool(pool, workloads[name]) for name, pool in pools.items()},
        "extraObjects": [*_kept_objects(release), *release.overrides],
    }
    if "controllers" in pools and BROKER in pools["controllers"]["roles"]:
        values["controllers"]["alsoBrokers"] = True
    result = ChartValues(_without_empty(values))
    for name, workload in workloads.items():
        config = {**spec.get("config", {}), **pools[name].get("config", {})}
        result.gaps += (*_gaps_in_pod(workload), *_gaps_in_ports(pools[name]["roles"], config))
        result.gaps += (
            f"the pools differ in what is one value here, {field}; it is the brokers', so check it"
            for field, value in of_pods[name].items()
            if value != of_pods["main"][field]
        )
        result.notes += _left_out(workload)
    return result


def _by_chart_pool(pools: Sequence[Json]) -> dict[str, Json]:
    voters = [pool for pool in pools if CONTROLLER in pool["roles"]]
    brokers = [pool for pool in pools if pool not in voters]
    if len(voters) > 1 or len(brokers) > 1:
        raise CannotImportError(
            f"the chart has one StatefulSet with controllers and one without, and this has more; {_BY_HAND}"
        )
    return {"main": brokers[0], "controllers": voters[0]} if brokers else {"main": voters[0]}


def _require_fit(workload: Json, release: str) -> None:
    """Kubernetes lets none of these change."""
    spec, labels = workload["spec"], workload["spec"]["selector"].get("matchLabels", {})
    claims = [claim["metadata"]["name"] for claim in spec.get("volumeClaimTemplates", ())]
    faults = {
        f"has no volume claim template named {_DATA}": _DATA not in claims,
        "has a podManagementPolicy other than Parallel": spec.get("podManagementPolicy") != "Parallel",
        "numbers its pods from more than 0": spec.get("ordinals", {}).get("start"),
        f"does not select its pods by {_NAME_LABEL}, {_INSTANCE_LABEL} and no expression": (
            not {_NAME_LABEL, _INSTANCE_LABEL} <= labels.keys() or spec["selector"].get("matchExpressions")
        ),
    }
    name = workload["metadata"]["name"]
    if fault := next((fault for fault, holds in faults.items() if holds), None):
        raise CannotImportError(f"StatefulSet {name} {fault}, so the chart cannot take it over; {_BY_HAND}")
    if labels[_INSTANCE_LABEL] != release:
        raise CannotImportError(
            f"the cluster takes the name of {name}'s Helm release; pass --name {labels[_INSTANCE_LABEL]}"
        )


def _pool(pool: Json, workload: Json) -> Json:
    spec, pod, container = workload["spec"], _pod(workload), _container(workload)
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    claims = [
        {field: value for field, value in claim.items() if field != "status"}
        | {"metadata": _without_empty(claim["metadata"])}
        for claim in spec["volumeClaimTemplates"]
    ]
    heaps = (variable.get("value") for variable in container.get("env", ()) if _is_heap(variable))
    placement = ("nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")
    return _without_empty(
        {
            "statefulSet": workload["metadata"]["name"],
            "serviceName": spec["serviceName"],
            "selector": spec["selector"]["matchLabels"],
            "replicas": spec["replicas"],
            "firstId": pool.get("firstId", 0),
            "config": pool.get("config"),
            "heap": next(heaps, ""),
            "resources": container.get("resources"),
            "storage": {"mountPath": mounts[_DATA], "volumeClaimTemplates": claims},
            **{field: pod.get(field) for field in placement},
        }
    )


def _for_all_pods(workload: Json) -> Json:
    pod, container = _pod(workload), _container(workload)
    metadata, selector = workload["spec"]["template"]["metadata"], workload["spec"]["selector"]["matchLabels"]
    own_user = container.get("securityContext", {})
    volumes = [volume for volume in _further_volumes(workload) if "emptyDir" not in volume]
    claims = workload["spec"]["volumeClaimTemplates"]
    mounted = {volume["name"] for volume in volumes} | {claim["metadata"]["name"] for claim in claims}
    mounted -= {_DATA, *_BITNAMIS_VOLUMES}
    copied = ("imagePullSecrets", "priorityClassName")
    env = (variable for variable in container.get("env", ()) if not _is_heap(variable))
    return {
        "nameOverride": "" if selector[_NAME_LABEL] == "kafka" else selector[_NAME_LABEL],
        "image": {**_image(container["image"]), "pullPolicy": container["imagePullPolicy"]},
        **{field: pod.get(field) for field in copied},
        "serviceAccount": _without_empty({"name": pod.get("serviceAccountName")}),
        "dnsPolicy": "" if pod.get("dnsPolicy") == "ClusterFirst" else pod.get("dnsPolicy"),
        "dnsConfig": pod.get("dnsConfig"),
        # The files on the volumes are this user's. A null takes the chart's own number away.
        "podSecurityContext": {
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup")),
            **_without_empty(pod.get("securityContext", {})),
            **{field: own_user[field] for field in ("runAsUser", "runAsGroup") if field in own_user},
        },
        "podLabels": {key: value for key, value in _own(metadata, "labels").items() if key not in selector},
        "podAnnotations": _own(metadata, "annotations"),
        "env": [variable for variable in env if not _BITNAMIS_VARIABLES.match(variable["name"])],
        "extraVolumes": volumes,
        "extraVolumeMounts": [mount for mount in container["volumeMounts"] if mount["name"] in mounted],
    }


def _is_heap(variable: Json) -> bool:
    return variable["name"] == _HEAP and "value" in variable


def _image(reference: str) -> dict[str, str]:
    name, at, digest = reference.partition("@")
    repository, colon, tag = name.rpartition(":")
    if not colon or "/" in tag:
        repository, tag = name, "latest"
    return {"repository": repository, "tag": f"{tag}{at}{digest}"}


def _kept_objects(release: Release) -> Iterator[Json]:
    """Helm would delete them, with the clients' address and the limits on who may connect."""
    workloads = list(release.stateful_sets.values())
    declared = (port for workload in workloads for port in _container(workload).get("ports", ()))
    ports = {port.get("name"): port["containerPort"] for port in declared}
    headless = {workload["spec"]["serviceName"] for workload in workloads}
    accounts = {_pod(workload).get("serviceAccountName") for workload in workloads}
    for body in release.others:
        kind, metadata = body["kind"], body["metadata"]
        kept = {field: value for field, value in body.items() if field not in ("status", "secrets")}
        own = {field: _own(metadata, field) for field in ("labels", "annotations")}
        kept["metadata"] = _without_empty({"name": metadata["name"], **own})
        if kind == "Service" and metadata["name"] not in headless:
            if spec := _service_spec(body["spec"], ports):
                yield {**kept, "spec": spec}
        elif kind == "NetworkPolicy" or (kind == "ServiceAccount" and metadata["name"] in accounts):
            yield kept


def _service_spec(spec: Json, numbers: Mapping[str, int]) -> Json | None:
    """Uses port numbers, because our pods name their ports differently. None for a sidecar's Service."""
    ports = [
        {**port, "targetPort": numbers.get(port["targetPort"], port["targetPort"])} for port in spec["ports"]
    ]
    ports = [port for port in ports if isinstance(port["targetPort"], int)]
    allotted = ("clusterIPs", "ipFamilies", *(() if spec.get("clusterIP") == "None" else ("clusterIP",)))
    kept = {key: value for key, value in spec.items() if key not in allotted}
    return {**kept, "ports": ports} if ports else None


def _gaps_in_pod(workload: Json) -> Iterator[str]:
    pod, container = _pod(workload), _container(workload)
    paths = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    for volume in _further_volumes(workload):
        if "emptyDir" in volume:
            yield (
                f"nothing would fill {paths[volume['name']]}; put its files in a Secret, and mount "
                "that there with extraVolumes and extraVolumeMounts"
            )
    for other in (*pod.get("initContainers", ()), *pod["containers"][1:]):
        if other["name"] not in (*_BITNAMIS_INIT_CONTAINERS, _BITNAMIS_EXPORTER):
            yield f"the container {other['name']} is not imported; add it to sidecars or initContainers"
    if container.get("envFrom"):
        yield "the chart has no envFrom; list the variables that Kafka needs under env"
    for field in ("hostNetwork", "hostAliases", "runtimeClassName"):
        if pod.get(field):
            yield f"the chart cannot set the pods' {field}; check that they do without"


def _gaps_in_ports(roles: Sequence[str], config: Json) -> Iterator[str]:
    listeners = config.get("listeners", ())
    bound = addresses.listeners({"listeners": listeners if isinstance(listeners, str) else tuple(listeners)})
    port = addresses.BROKER_PORT if BROKER in roles else addresses.CONTROLLER_PORT
    if bound and port not in (listener.port for listener in bound):
        yield f"the chart's probe needs a listener on port {port}; add one to listeners"


def _left_out(workload: Json) -> Iterator[str]:
    pod = _pod(workload)
    if any(container["name"] == _BITNAMIS_EXPORTER for container in pod["containers"]):
        yield f"the container {_BITNAMIS_EXPORTER} is left out; set metrics.enabled instead"
    if any(volume["name"] == "log4j2-config" for volume in pod.get("volumes", ())):
        yield "the log4j2 file is left out; set its levels as log4j.logger.<name> under config"


def _further_volumes(workload: Json) -> list[Json]:
    mounted = {mount["name"] for mount in _container(workload)["volumeMounts"]} - set(_BITNAMIS_VOLUMES)
    return [volume for volume in _pod(workload).get("volumes", ()) if volume["name"] in mounted]


def _pod(workload: Json) -> Any:
    return workload["spec"]["template"]["spec"]


def _container(workload: Json) -> Any:
    return _pod(workload)["containers"][0]


def _own(metadata: Json, field: str) -> dict[str, str]:
    entries = metadata.get(field, {})
    return {name: value for name, value in entries.items() if not _OLD_CHARTS_METADATA.match(name)}


def _without_empty(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
