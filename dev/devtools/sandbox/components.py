"""The configuration files and command lines of the node's programs."""

import json
import sys
from pathlib import Path

from devtools.sandbox.images import BUSYBOX_IMAGE
from devtools.sandbox.state import BRIDGE, NODE_ADDRESS, POD_NETWORK, STOCK_DNS_NAMESPACES, State
from devtools.toolchain import kubernetes_bin

CONTAINERD_SOCKET = "/run/brokerconfig-sandbox/containerd.sock"
# The default is under /usr, where it would be made on the machine and stay.
_VOLUME_PLUGINS = "/var/lib/kubelet/volume-plugins"

_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{CONTAINERD_SOCKET}",
    # Nothing outside the sandbox can reach it.
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "clusterDNS": [NODE_ADDRESS],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "volumePluginDir": _VOLUME_PLUGINS,
    "failSwapOn": False,
    # A collected image could not be pulled again, and a developer's disk is often nearly full.
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "0%"},
    # Tests crash brokers on purpose, and should not then wait minutes for the next start.
    "featureGates": {"KubeletCrashLoopBackOffMax": True},
    "crashLoopBackOff": {"maxContainerRestartPeriod": "10s"},
}

_OPERATOR = {"level": "Metadata", "userGroups": ["system:serviceaccounts:brokerconfig"]}
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {**_OPERATOR, "verbs": ["create", "update", "patch", "delete"]},
        {**_OPERATOR, "verbs": ["get"], "resources": [{"resources": ["secrets"]}]},
    ],
}

_POD_BRIDGE = {
    "type": "bridge",
    "bridge": BRIDGE,
    "isDefaultGateway": True,
    "hairpinMode": True,
    "ipam": {"type": "host-local", "subnet": POD_NETWORK, "gateway": NODE_ADDRESS},
}


def config_files(state: State, cni_plugins: Path) -> dict[str, str]:
    """The content of each file in the sandbox's config directory."""
    containerd = f"""\
version = 2
# It would make /opt/containerd on the machine.
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "{CONTAINERD_SOCKET}"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX_IMAGE}"
disable_apparmor = true
# Root in a container may not lower a score.
restrict_oom_score_adj = true
cni = {{ bin_dir = "{cni_plugins}", conf_dir = {json.dumps(str(state.config), ensure_ascii=False)} }}
"""
    # A restarted pod has a new address, and most tests cannot afford to wait 30 s for each to be known.
    stock_zones = " ".join(f"{namespace}.svc.cluster.local" for namespace in STOCK_DNS_NAMESPACES)
    coredns = f"""\
. {{
    bind {NODE_ADDRESS}
    kubernetes cluster.local in-addr.arpa {{
        kubeconfig "{state.control_plane.kubeconfig}" dev
        ttl 1
    }}
    cache 30 {stock_zones} {{
        success 9984 30 30
        denial 9984 30 30
    }}
}}
"""
    resolver = f"""\
nameserver {NODE_ADDRESS}
search default.svc.cluster.local svc.cluster.local cluster.local
options ndots:5
"""
    return {
        "containerd.toml": containerd,
        "Corefile": coredns,
        "resolv.conf": resolver,
        "kubelet.yaml": json.dumps(_KUBELET, indent=2),
        "audit.yaml": json.dumps(_AUDIT_POLICY),
        "pods.conflist": json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [_POD_BRIDGE]}),
    }


def foundation(state: State) -> dict[str, list[str]]:
    """The programs that need no API server."""
    return {
        "etcd": state.control_plane.etcd_command(),
        "kube-apiserver": state.control_plane.apiserver_command(
            "--kubelet-preferred-address-types=InternalIP",
            f"--audit-policy-file={state.config / 'audit.yaml'}",
            f"--audit-log-path={state.audit_log}",
            "--audit-log-maxbackup=1",
        ),
        "containerd": ["containerd", f"--config={state.config / 'containerd.toml'}"],
    }


def api_clients(state: State) -> dict[str, list[str]]:
    """The programs that would exit or back off if they started before the API server."""
    plane = state.control_plane
    unserved = ["--leader-elect=false", "--secure-port=0"]
    flags = {
        "kube-controller-manager": [
            *unserved,
            f"--flex-volume-plugin-dir={_VOLUME_PLUGINS}",
            f"--root-ca-file={plane.certificate}",
            f"--service-account-private-key-file={plane.key}",
        ],
        "kube-scheduler": unserved,
        "kubelet": [f"--config={state.config / 'kubelet.yaml'}", f"--node-ip={NODE_ADDRESS}"],
        # The size of the connection table belongs to the whole machine: 0 leaves it alone.
        "kube-proxy": [f"--cluster-cidr={POD_NETWORK}", "--conntrack-max-per-core=0"],
    }
    return {
        **{
            name: [str(kubernetes_bin() / name), f"--kubeconfig={plane.kubeconfig}", *own]
            for name, own in flags.items()
        },
        "coredns": [str(kubernetes_bin() / "coredns"), "-conf", str(state.config / "Corefile")],
        "provisioner": [sys.executable, "-m", "devtools.sandbox.provisioner", str(state.directory)],
    }
