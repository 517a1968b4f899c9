"""The names that we put on, or look for in, Kubernetes objects."""

GROUP = "brokerconfig.dev"
VERSION = "v1alpha1"

CLUSTER_LABEL = f"{GROUP}/cluster"

APPROVE_ANNOTATION = f"{GROUP}/approve"
RESTART_ANNOTATION = f"{GROUP}/restart"
RETRY_ANNOTATION = f"{GROUP}/retry"
TEMPLATE_HASH_ANNOTATION = f"{GROUP}/template-hash"
FILE_HASH_ANNOTATION = f"{GROUP}/file-hash"
FENCE_ANNOTATION = f"{GROUP}/fence"

CONFIG_DIRECTORY = "/etc/brokerconfig"
START_SCRIPT = "start.sh"


def config_map_name(cluster: str, pool: str) -> str:
    return f"{cluster}-{pool}-config"


def ledger_name(cluster: str) -> str:
    return f"{cluster}-state"
