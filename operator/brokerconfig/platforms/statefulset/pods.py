"""Reads what planning needs to know of a pod from its JSON."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from brokerconfig.api import names
from brokerconfig.platforms.topology import Pod

Body = Mapping[str, Any]

_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing", "CrashLoopBackOff")
_HOPELESS_WAITS = ("ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
# After this long without a crash, the kubelet forgets the earlier ones too.
_CRASH_MEMORY = timedelta(minutes=10)
# How runc and crun report it.
_NO_SHELL = re.compile(r'exec: "sh": executable file not found|executable file `sh` not found')
_LINES_QUOTED = 3


def read_pod(body: Body) -> Pod:
    metadata, status = body["metadata"], body.get("status") or {}
    container, mounted = find_mount(body["spec"])
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    containers = [*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())]
    main: Body = next((candidate for candidate in containers if candidate["name"] == container), {})
    asks_operator = _asks_operator(body["spec"], container)
    held_unready = asks_operator and bool(main.get("started")) and not main.get("ready")
    sidecar_names = _sidecar_names(body["spec"], container)
    sidecars = [other for other in containers if other["name"] in sidecar_names and not other.get("ready")]
    readiness = conditions.get("Ready", {})
    # A lost node makes the pod unready for another reason, and leaves its containers' statuses as they were.
    only_sidecars = sidecars and main.get("ready") and readiness.get("reason") == "ContainersNotReady"
    ready = held_unready or bool(only_sidecars) or readiness.get("status") == "True"
    unready_since = readiness.get("lastTransitionTime") or metadata["creationTimestamp"]
    # A sidecar among the init containers blocks the broker only until the broker has started.
    has_started = bool(main.get("lastState") or main.get("state", {}).keys() - {"waiting"})
    inits = status.get("initContainerStatuses") or ()
    awaited = [init for init in inits if not (has_started and init["name"] in sidecar_names)]
    failing_init = _failing_init(awaited)
    blocked = _blockage(conditions.get("PodScheduled", {}), [*awaited, main]) or failing_init
    sidecar_failure = next(filter(None, map(_sidecar_failure, sidecars)), "")
    owners = metadata.get("ownerReferences") or ()
    return Pod(
        name=metadata["name"],
        owner=next((owner["name"] for owner in owners if owner["kind"] == "StatefulSet"), ""),
        uid=metadata["uid"],
        resource_version=metadata["resourceVersion"],
        created=datetime.fromisoformat(metadata["creationTimestamp"]),
        container=container,
        mounted=mounted,
        template=(metadata.get("labels") or {}).get("controller-revision-hash", ""),
        image=find_image(body["spec"]),
        file_hash=(metadata.get("annotations") or {}).get(names.FILE_HASH_ANNOTATION, ""),
        ip=status.get("podIP", ""),
        terminating="deletionTimestamp" in metadata,
        running="running" in main.get("state", {}),
        ready=ready,
        asks_operator=asks_operator,
        readiness=(metadata.get("annotations") or {}).get(names.READINESS_ANNOTATION, ""),
        held_unready=held_unready,
        unready_since=None if ready else datetime.fromisoformat(unready_since),
        restarts=main.get("restartCount", 0),
        restarted_at=_restarted_at(main),
        crashing=_is_crashing(main),
        retrying=not ready and _is_retrying(main, unready_since),
        blocked=blocked,
        hopeless=blocked.startswith(_HOPELESS_WAITS) or bool(failing_init),
        sidecar=sidecar_failure or next((f"sidecar {other['name']} is not ready" for other in sidecars), ""),
        sidecar_fails=bool(sidecar_failure),
        last_exit=_last_exit(main),
    )


def find_image(pod_spec: Body) -> str:
    name = find_mount(pod_spec)[0]
    return next(str(found.get("image", "")) for found in pod_spec["containers"] if found["name"] == name)


def find_mount(pod_spec: Body) -> tuple[str, str | None]:
    """The broker's container, and the ConfigMap that it has at our mount point."""
    volumes = {volume["name"]: volume for volume in pod_spec.get("volumes") or ()}
    # A sidecar may mount the files too.
    containers = sorted(pod_spec["containers"], key=lambda container: not _runs_start_script(container))
    for container in containers:
        for mount in container.get("volumeMounts") or ():
            if mount["mountPath"].rstrip("/") == names.CONFIG_DIRECTORY:
                volume = volumes.get(mount["name"], {})
                sources = [volume, *((volume.get("projected") or {}).get("sources") or ())]
                found = (source["configMap"].get("name") for source in sources if "configMap" in source)
                return container["name"], next(found, None)
    return pod_spec["containers"][0]["name"], None


def _runs_start_script(container: Body) -> bool:
    words = (*(container.get("command") or ()), *(container.get("args") or ()))
    return any(f"{names.CONFIG_DIRECTORY}/start.sh" in str(word) for word in words)


def _sidecar_names(pod_spec: Body, broker: str) -> set[str]:
    lasting = (init for init in pod_spec.get("initContainers") or () if init.get("restartPolicy") == "Always")
    return {container["name"] for container in (*lasting, *pod_spec["containers"])} - {broker}


def _sidecar_failure(container: Body) -> str:
    if _is_crashing(container):
        # Its last words may hold credentials that we do not know, and so cannot hide.
        return f"sidecar {container['name']} keeps crashing: {_last_exit(container, quotes=False)}"
    blocked = _blockage({}, [container])
    return f"sidecar {container['name']} cannot start: {blocked}" if blocked else ""


def _asks_operator(pod_spec: Body, container: str) -> bool:
    """With no startup probe, a container counts as started while its script still waits."""
    volumes = (volume.get("downwardAPI", {}) for volume in pod_spec.get("volumes") or ())
    items = (item for volume in volumes for item in volume.get("items", ()))
    paths = (item.get("fieldRef", {}).get("fieldPath", "") for item in items)
    probed = (candidate["name"] for candidate in pod_spec["containers"] if "startupProbe" in candidate)
    return any(names.READINESS_ANNOTATION in path for path in paths) and container in probed


def _is_crashing(container: Body) -> bool:
    state = container.get("state", {})
    if state.get("waiting", {}).get("reason") == "CrashLoopBackOff":
        return True
    ends = [part.get("terminated", {}).get("finishedAt") for part in (state, container.get("lastState", {}))]
    return all(ends) and datetime.fromisoformat(ends[0]) - datetime.fromisoformat(ends[1]) < _CRASH_MEMORY


def _restarted_at(container: Body) -> datetime | None:
    started = container.get("state", {}).get("running", {}).get("startedAt")
    return datetime.fromisoformat(started) if started and container.get("restartCount") else None


def _last_exit(container: Body, quotes: bool = True) -> str:
    states = (container.get(field, {}).get("terminated") for field in ("state", "lastState"))
    if not (ended := next(filter(None, states), None)) or "exitCode" not in ended:
        return ""
    # With terminationMessagePolicy: FallbackToLogsOnError, the message is the end of the log.
    said = " ".join(line.strip() for line in ended.get("message", "").strip().splitlines()[-_LINES_QUOTED:])
    summary = f"{ended.get('reason', 'Error')}, exit code {ended['exitCode']}"
    if not quotes:
        return summary
    if _NO_SHELL.search(said):
        return f"{summary}: the image has no sh, which start.sh needs; set the image to one with a shell"
    return f"{summary}: {said}" if said and ended.get("reason") != "OOMKilled" else summary


def _failing_init(containers: Sequence[Body]) -> str:
    for container in containers:
        if _is_crashing(container) and container.get("state", {}).get("terminated", {}).get("exitCode") != 0:
            return f"init container {container['name']} keeps failing: {_last_exit(container)}"
    return ""


def _is_retrying(container: Body, unready_since: str) -> bool:
    last_start = container.get("lastState", {}).get("terminated", {}).get("startedAt") or ""
    is_running = "running" in container.get("state", {})
    return is_running and container["restartCount"] > 1 and last_start >= unready_since


def _blockage(scheduled: Body, containers: list[Body]) -> str:
    if scheduled.get("status") == "False":
        return f"{scheduled.get('reason', 'Unschedulable')}: {scheduled.get('message', '')}"
    for container in containers:
        waiting = container.get("state", {}).get("waiting", {})
        if waiting.get("reason") and waiting["reason"] not in _ORDINARY_WAITS:
            return f"{waiting['reason']}: {waiting.get('message', '')}"
    return ""
