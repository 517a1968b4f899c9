"""What the API server lets the operator's account write. Every write here is a dry run."""

import json

import pytest

from brokerconfig.api import names
from devtools.waiting import wait_for
from tests.apiserver.operator_process import installed

NAMESPACE = "confined"
OURS = {names.CLUSTER_LABEL: "orders"}
USERS = {names.USER_LABEL: "billing"}
READABLE = {names.READABLE_LABEL: "true"}
OWNER = {"apiVersion": "brokerconfig.dev/v1alpha1", "kind": "BrokerUser", "name": "billing", "uid": "1"}
STRANGER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "2"}
POD_SPEC = {"containers": [{"name": "main", "image": "example.invalid/main"}]}
FILE_HASH = {"metadata": {"annotations": {names.FILE_HASH_ANNOTATION: "new"}}}


def manifest(kind, name, labels=None, api_version="v1", **fields):
    metadata = {"name": name, "namespace": NAMESPACE, "labels": labels or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def owned(body, *owners):
    return body | {"metadata": body["metadata"] | {"ownerReferences": owners}}


def stateful_set_with_pod(name, labels):
    template = {"metadata": {"labels": {"app": name}}, "spec": POD_SPEC}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    pod = manifest("Pod", f"{name}-0", {"statefulset.kubernetes.io/pod-name": f"{name}-0"}, spec=POD_SPEC)
    pod["metadata"]["annotations"] = {"theirs": "kept"}
    return manifest("StatefulSet", name, labels, "apps/v1", spec=spec), pod


class Account:
    """Each call returns the API server's refusal, or nothing."""

    def __init__(self, api_server, release):
        self._api_server, self.release = api_server, release

    def call(self, *words, body=None):
        account = f"--as=system:serviceaccount:{self.release.name}:{self.release.name}"
        done = self._api_server.kubectl(
            *words, account, f"--namespace={NAMESPACE}", input=body and json.dumps(body), check=False
        )
        return done.stderr if done.returncode else ""

    def patch(self, reference, patch):
        kind = "json" if isinstance(patch, list) else "merge"
        return self.call("patch", reference, "--dry-run=server", f"--type={kind}", f"-p={json.dumps(patch)}")

    def write(self, verb, body):
        return self.call(verb, "--dry-run=server", "--validate=false", "--filename=-", body=body)

    def evict(self, pod, labelled=True):
        body = manifest("Eviction", pod, {names.EVICTION_LABEL: "true"} if labelled else {}, "policy/v1")
        path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod}/eviction?dryRun=All"
        return self.call("create", f"--raw={path}", "--filename=-", body=body)


@pytest.fixture(scope="module")
def operator(api_server):
    policy = {"clusterRef": {"name": "orders"}}
    objects = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
        manifest("ServiceAccount", "default"),
        *stateful_set_with_pod("orders", OURS),
        *stateful_set_with_pod("database", {}),
        *stateful_set_with_pod("orders-cache", {}),
        *stateful_set_with_pod("database-log", OURS),
        manifest("Pod", "loose-1", spec=POD_SPEC),
        manifest("Secret", "orders-password"),
        manifest("Secret", "orders-state", OURS),
        owned(manifest("Secret", "billing", USERS), OWNER),
        owned(manifest("Secret", "handed-over", USERS | READABLE | {"team": "pay"}), STRANGER),
        manifest("Secret", "certificate", USERS, type="example.invalid/other"),
        manifest("ConfigMap", "orders-settings"),
        manifest("QueuePolicy", "audit", api_version="brokerconfig.dev/v1alpha1", spec=policy),
    ]
    for body in objects:
        api_server.kubectl("apply", "--filename=-", input=json.dumps(body))
    with installed(api_server, {"watchNamespaces": [NAMESPACE]}) as release:
        account = Account(api_server, release)

        def are_in_force():
            refusals = [
                account.evict("orders-0", labelled=False),
                account.evict("database-0"),
                account.evict("loose-1"),
                account.patch("pod/database-0", FILE_HASH),
            ]
            return all("the operator" in refusal for refusal in refusals)

        wait_for("the policies to be in force", are_in_force)
        yield account


@pytest.mark.parametrize("pod", ["orders-0", "database-log-0"])
def test_it_may_annotate_and_evict_the_pods_that_opted_in(operator, pod):
    fence = {"metadata": {"annotations": {names.FENCE_ANNOTATION: "7"}}}

    assert operator.patch(f"pod/{pod}", FILE_HASH) == operator.patch(f"pod/{pod}", fence) == ""
    assert operator.evict(pod) == ""


@pytest.mark.parametrize("pod", ["database-0", "orders-cache-0", "loose-1"])
def test_it_may_touch_no_other_pod(operator, pod):
    assert "the operator may" in operator.patch(f"pod/{pod}", FILE_HASH)
    assert "the operator may touch only" in operator.evict(pod)
    assert "must have the label" in operator.evict(pod, labelled=False)


@pytest.mark.parametrize(
    "patch",
    [
        [{"op": "replace", "path": "/spec/containers/0/image", "value": "example.invalid/other"}],
        {"metadata": {"labels": {"app": "other"}}},
        {"metadata": {"annotations": {"theirs": "changed"}}},
        {"metadata": {"annotations": {"theirs": None}}},
        {"metadata": {"annotations": {"another": "new"}}},
        {"metadata": {"finalizers": ["example.invalid/stuck"]}},
    ],
    ids=["image", "label", "annotation changed", "annotation removed", "annotation added", "finalizer"],
)
def test_it_may_change_nothing_else_in_a_brokers_pod(operator, patch):
    assert "only its own annotations" in operator.patch("pod/orders-0", patch)


def test_it_may_write_its_own_secrets_and_config_maps(operator):
    assert operator.write("create", manifest("ConfigMap", "orders-main-config", OURS)) == ""
    assert operator.write("replace", manifest("Secret", "orders-state", OURS, stringData={"a": "b"})) == ""


@pytest.mark.parametrize(
    ("verb", "body"),
    [
        ("replace", manifest("Secret", "orders-password", stringData={"a": "b"})),
        ("replace", manifest("Secret", "orders-password", OURS)),
        ("replace", manifest("ConfigMap", "orders-settings", OURS)),
        ("create", manifest("ConfigMap", "coredns-custom", OURS)),
        ("create", manifest("Secret", "orders-typed", OURS, type="example.invalid/other")),
    ],
    ids=["another's Secret", "labelling a Secret", "labelling a ConfigMap", "another name", "another type"],
)
def test_it_may_write_no_other(operator, verb, body):
    assert "named and labelled for a BrokerCluster" in operator.write(verb, body)


def test_it_may_write_the_secrets_of_users(operator):
    handed_over = manifest("Secret", "handed-over", USERS | READABLE | {"team": "pay"}, stringData={"a": "b"})

    assert operator.write("create", owned(manifest("Secret", "any-name", USERS), OWNER)) == ""
    assert (
        operator.write("replace", owned(manifest("Secret", "billing", USERS, stringData={"a": "b"}), OWNER))
        == ""
    )
    assert operator.write("replace", owned(handed_over, STRANGER, OWNER)) == ""


TOKEN = manifest("Secret", "token", USERS, type="kubernetes.io/service-account-token")
TOKEN["metadata"]["annotations"] = {"kubernetes.io/service-account.name": "default"}
NOT_OURS, NO_LABEL, NO_OWNER = "labelled for a BrokerUser", "may not label a Secret", "no owner but"
REFUSED = {
    "labelling a Secret": ("replace", manifest("Secret", "orders-password", USERS), NOT_OURS),
    "labelling a ledger": ("replace", manifest("Secret", "orders-state", OURS | USERS), NOT_OURS),
    "another user's": ("replace", manifest("Secret", "billing", {names.USER_LABEL: "other"}), NOT_OURS),
    "a readable one": ("create", manifest("Secret", "new", USERS | READABLE), NOT_OURS),
    "making one readable": ("replace", manifest("Secret", "billing", USERS | READABLE), NOT_OURS),
    "a cluster's readable one": ("create", manifest("Secret", "orders-new", OURS | READABLE), NO_LABEL),
    "a token": ("create", TOKEN, NOT_OURS),
    "another type": (
        "replace",
        manifest("Secret", "certificate", USERS, type="example.invalid/other"),
        NOT_OURS,
    ),
    "a ConfigMap": ("create", manifest("ConfigMap", "new", USERS), NOT_OURS),
    "blocking": (
        "create",
        owned(manifest("Secret", "new", USERS), OWNER | {"blockOwnerDeletion": True}),
        NO_OWNER,
    ),
    "another owner": ("replace", owned(manifest("Secret", "billing", USERS), STRANGER), NO_OWNER),
    "a ledger's owner": ("replace", owned(manifest("Secret", "orders-state", OURS), OWNER), NO_OWNER),
}


@pytest.mark.parametrize(("verb", "body", "refusal"), REFUSED.values(), ids=REFUSED)
def test_the_rule_for_users_opens_nothing_else(operator, verb, body, refusal):
    assert refusal in operator.write(verb, body)


def test_it_may_change_only_the_finalizers_of_a_policy(operator):
    approval = {"metadata": {"annotations": {names.DISCARD_ANNOTATION: "5f3a9c1e"}}}

    assert operator.patch("queuepolicy/audit", {"metadata": {"finalizers": ["brokerconfig.dev/a"]}}) == ""
    assert "only the finalizers" in operator.patch("queuepolicy/audit", approval)
    assert "only the finalizers" in operator.patch(
        "queuepolicy/audit", {"spec": {"deletionPolicy": "Delete"}}
    )


def test_it_may_change_only_the_bundle_of_its_webhooks(operator, api_server):
    def replace(**fields):
        got = api_server.kubectl("get", "validatingwebhookconfiguration", operator.release.name, "-ojson")
        body = json.loads(got.stdout)
        hook = body["webhooks"][0]
        hook |= {
            name: hook[name] | value if isinstance(value, dict) else value for name, value in fields.items()
        }
        return operator.write("replace", body)

    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}

    assert replace(clientConfig={"caBundle": "aW5qZWN0ZWQ="}) == ""
    assert "only the caBundle" in replace(rules=[rule])
    assert "only the caBundle" in replace(failurePolicy="Ignore")


def test_nobody_else_is_held_to_any_of_this(operator, api_server):
    for pod in ("database-0", "loose-1"):
        api_server.kubectl("label", f"--namespace={NAMESPACE}", f"pod/{pod}", "a=b", "--dry-run=server")
