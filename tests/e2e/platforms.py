"""What real clusters impose or offer, and the sandbox does not by itself."""

import json

# What OpenShift gives a pod that names no user.
ARBITRARY_USER = {"runAsUser": 1000680000, "runAsGroup": 0, "fsGroup": 1000680000}


def restrict(namespace):
    namespace.kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")


def balance(namespace, service):
    """Gives a LoadBalancer an address, as a cloud would. Only the sandbox's kube-proxy routes it."""
    inside = namespace.get(f"service/{service}")["spec"]["clusterIP"]
    address = "198.18.{}.{}".format(*inside.split(".")[2:])
    status = {"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}
    namespace.kubectl(
        "patch", f"service/{service}", "--subresource=status", "--type=merge", "--patch", json.dumps(status)
    )
    return address
