"""The names that we put on, or look for in, Kubernetes objects."""

GROUP = "brokerconfig.dev"
VERSION = "v1alpha1"

CLUSTER_LABEL = f"{GROUP}/cluster"
EVICTION_LABEL = f"{GROUP}/eviction"
READABLE_LABEL = f"{GROUP}/readable"
SHARD_LABEL = f"{GROUP}/shard"
USER_LABEL = f"{GROUP}/user"

ACCEPT_ANNOTATION = f"{GROUP}/accept-changes"
ALLOW_SCALE_ANNOTATION = f"{GROUP}/allow-scale-to"
APPROVE_ANNOTATION = f"{GROUP}/approve"
DISCARD_ANNOTATION = f"{GROUP}/discard"
DRAIN_ANNOTATION = f"{GROUP}/drain"
FORGET_ANNOTATION = f"{GROUP}/forget"
FORMAT_ANNOTATION = f"{GROUP}/format"
REBALANCE_ANNOTATION = f"{GROUP}/rebalance"
RESTART_ANNOTATION = f"{GROUP}/restart"
RETRY_ANNOTATION = f"{GROUP}/retry"
ROTATE_ANNOTATION = f"{GROUP}/rotate"
ROTATED_AT_ANNOTATION = f"{GROUP}/rotated-at"
TEMPLATE_HASH_ANNOTATION = f"{GROUP}/template-hash"
FILE_HASH_ANNOTATION = f"{GROUP}/file-hash"
FENCE_ANNOTATION = f"{GROUP}/fence"
READINESS_ANNOTATION = f"{GROUP}/readiness"

CONFIG_DIRECTORY = "/etc/brokerconfig"
SECRETS_DIRECTORY = "/etc/brokerconfig-secrets"
START_SCRIPT = "start.sh"


def config_map_name(cluster: str, pool: str) -> str:
    return f"{cluster}-{pool}-config"


def secrets_name(cluster: str, pool: str) -> str:
    return f"{cluster}-{pool}-secrets"


def generated_login_name(cluster: str) -> str:
    return f"{cluster}-auth"


def ledger_name(cluster: str, resource_kind: str = "") -> str:
    return f"{cluster}-state-{resource_kind}" if resource_kind else f"{cluster}-state"


def metadata_for_pods(name: str, cluster: str) -> dict[str, object]:
    """For what the pods mount. Reloader would restart them for every change, live keys included."""
    return {
        "name": name,
        "labels": {CLUSTER_LABEL: cluster},
        "annotations": {"reloader.stakater.com/ignore": "true"},
    }
