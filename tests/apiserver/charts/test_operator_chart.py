import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pytest
import yaml

from brokerconfig.runtime.webhooks import VALIDATED
from devtools.apiserver import ApiServer
from devtools.commands import CommandFailed, run
from devtools.toolchain import kubernetes_bin
from devtools.waiting import wait_for
from tests.apiserver.operator_process import CHART, installed, render

IMAGE = "--set=image.repository=example.invalid/brokerconfig"
OFFER = {"name": "kafka", "namespaces": ["shop"]}


def objects(kind: str, **values: Any) -> list[dict[str, Any]]:
    rendered = yaml.safe_load_all(render({"crds": {"install": False}, **values}))
    return [each for each in rendered if each and each["kind"] == kind]


@pytest.fixture
def empty_server(tmp_path: Path) -> Iterator[ApiServer]:
    with ApiServer(tmp_path) as server:
        yield server


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {}}, "set image.repository"),
        ({"replicaCount": 3}, "replicaCount"),
        ({"watchNamespaces": ["team-*"]}, "watchNamespaces"),
        ({"webhook": {"port": 443}}, "port"),
        ({"shards": ["a", "a"]}, "shards"),
        ({"shards": ["Team A"]}, "shards"),
        ({"identities": {"tokens": [OFFER]}}, "either an audience or a secret"),
        (
            {"identities": {"tokens": [OFFER | {"audience": "https://kubernetes.default.svc"}]}},
            "API server's",
        ),
        ({"identities": {"tokens": [OFFER | {"audience": "a"}, OFFER | {"audience": "b"}]}}, "twice"),
        ({"identities": {"aws": {"namespaces": ["*"]}}}, "namespaces"),
    ],
)
def test_wrong_values_are_refused_by_name(values: dict[str, Any], named: str) -> None:
    with pytest.raises(CommandFailed) as raised:
        render(values)
    assert named in raised.value.stderr


def test_each_offered_token_is_a_file_in_its_namespaces_directory(api_server: ApiServer) -> None:
    from_secret = {"name": "kafka", "namespaces": ["a", "b"], "secret": {"name": "given", "key": "jwt"}}
    identities = {"tokens": [OFFER | {"audience": "kafka-shop"}, from_secret], "aws": {"namespaces": ["a"]}}
    (deployment,) = objects("Deployment", identities=identities)
    deployment["metadata"]["namespace"] = "default"
    api_server.kubectl("create", "--dry-run=server", "--filename=-", input=json.dumps(deployment))

    pod = deployment["spec"]["template"]["spec"]
    (container,), (*of_secret, of_account) = pod["containers"], pod["volumes"][1]["projected"]["sources"]
    assert [source["secret"]["items"][0]["path"] for source in of_secret] == ["a/kafka", "b/kafka"]
    assert (
        of_account["serviceAccountToken"].items() >= {"path": "shop/kafka", "audience": "kafka-shop"}.items()
    )
    directory = container["volumeMounts"][1]["mountPath"]
    assert {f"--token-directory={directory}", "--aws-namespace=a"} <= set(container["args"])


def test_our_kinds_fail_closed_and_the_guards_fail_open_at_the_paths_that_are_served() -> None:
    (configuration,) = objects("ValidatingWebhookConfiguration")
    found = [
        (hook["rules"][0]["resources"], hook["clientConfig"]["service"]["path"], hook["failurePolicy"])
        for hook in configuration["webhooks"]
    ]
    guarded = ("statefulsets", "statefulsets/scale", "brokerclusters", "pods/eviction")
    assert found == [
        *(([kind.plural], f"/validate/{kind.plural}", "Fail") for kind in VALIDATED),
        (["brokerclusters"], "/validate/brokerclusters", "Ignore"),
        *(([resource], "/guard", "Ignore") for resource in guarded),
    ]


@pytest.mark.parametrize(
    ("guards", "left"),
    [
        ({"scaleDown": False}, ["statefulsets", "evictions"]),
        ({"evictions": False}, ["statefulsets", "scale", "pools"]),
        (None, ["statefulsets", "scale", "pools", "evictions"]),
    ],
)
def test_each_guard_can_be_turned_off_and_keeps_to_the_watched_namespaces(guards, left) -> None:
    (configuration,) = objects("ValidatingWebhookConfiguration", guards=guards, watchNamespaces=["a"])
    hooks = configuration["webhooks"][len(VALIDATED) + 1 :]

    assert [hook["name"] for hook in hooks] == [f"{name}.brokerconfig.dev" for name in left]
    assert all(hook["namespaceSelector"]["matchExpressions"][0]["values"] == ["a"] for hook in hooks)


def test_only_the_metrics_service_selects_the_pods_of_more_than_one_deployment() -> None:
    values = {"shards": ["a", "1"], "podLabels": {"brokerconfig.dev/shard": "a"}, "crds": {"install": False}}
    rendered = [each for each in yaml.safe_load_all(render(values)) if each]
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["metadata"]["labels"]
        for each in rendered
        if each["kind"] == "Deployment"
    }
    assert list(pods) == ["brokerconfig", "brokerconfig-shard-a", "brokerconfig-shard-1"]

    selected = {}
    for each in (each for each in rendered if "selector" in each.get("spec", {})):
        selector = each["spec"]["selector"].get("matchLabels", each["spec"]["selector"])
        matching = [name for name, labels in pods.items() if selector.items() <= labels.items()]
        selected[each["kind"], each["metadata"]["name"]] = matching
    assert selected == {
        ("Service", "brokerconfig-webhook"): ["brokerconfig"],
        ("Service", "brokerconfig-metrics"): list(pods),
        **{(kind, name): [name] for kind in ("Deployment", "PodDisruptionBudget") for name in pods},
    }


def test_a_relabelling_or_an_approval_is_not_refused_while_the_operator_is_down(
    api_server: ApiServer,
) -> None:
    def refused() -> bool:
        return "failed calling webhook" in kubectl("apply", "--dry-run=server", "-f-", input=other).stderr

    kubectl = partial(api_server.kubectl, "--namespace=relabelled", check=False)
    spec = {"engine": "kafka", "version": "4.3", "pools": [{"name": "main", "statefulSet": "orders"}]}
    body = {"apiVersion": "brokerconfig.dev/v1alpha1", "kind": "BrokerCluster", "spec": spec}
    orders, other = (json.dumps({**body, "metadata": {"name": name}}) for name in ("orders", "other"))
    kubectl("create", "namespace", "relabelled")
    kubectl("apply", "--filename=-", input=orders, check=True)
    with installed(api_server, {"watchNamespaces": ["relabelled"], "shards": ["a"]}):
        wait_for("the webhooks to be in force", refused)
        kubectl("label", "brokercluster/orders", "brokerconfig.dev/shard=a", check=True)
        kubectl("annotate", "brokercluster/orders", "brokerconfig.dev/approve=abc", check=True)
    kubectl("delete", "brokercluster/orders")


def test_cert_manager_issues_for_the_service_and_into_the_secret_that_is_served() -> None:
    values = {"certManager": {"enabled": True, "issuerRef": {"name": "corporate", "kind": "ClusterIssuer"}}}
    (certificate,) = objects("Certificate", **values)
    (deployment,) = objects("Deployment", **values)
    (configuration,) = objects("ValidatingWebhookConfiguration", **values)

    spec, service = certificate["spec"], configuration["webhooks"][0]["clientConfig"]["service"]
    assert spec["dnsNames"] == ["{name}.{namespace}.svc".format(**service)]
    assert (
        f"--tls-secret={spec['secretName']}"
        in deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    )
    source = configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
    assert source == "{namespace}/{name}".format(**certificate["metadata"])


def test_without_an_issuer_the_chart_brings_every_one_that_it_names() -> None:
    values = {"certManager": {"enabled": True}}
    named = {each["spec"]["issuerRef"]["name"] for each in objects("Certificate", **values)}
    assert named == {each["metadata"]["name"] for each in objects("Issuer", **values)}


def test_limited_to_namespaces_its_only_cluster_wide_right_is_to_its_own_webhooks() -> None:
    values = {"watchNamespaces": ["a", "b"]}
    bindings = (*objects("ClusterRoleBinding", **values), *objects("RoleBinding", **values))
    bound = [each["roleRef"]["name"] for each in bindings if each["roleRef"]["kind"] == "ClusterRole"]
    ((rule,),) = (
        role["rules"] for role in objects("ClusterRole", **values) if role["metadata"]["name"] in bound
    )
    assert (rule["resources"], rule["resourceNames"]) == (
        ["validatingwebhookconfigurations"],
        ["brokerconfig"],
    )
    assert {role["metadata"]["namespace"] for role in objects("Role", **values)} == {"a", "b", "brokerconfig"}


def test_the_operator_may_do_its_work_and_little_else(api_server: ApiServer) -> None:
    with installed(api_server, {"watchNamespaces": ["rbac-served"]}) as release:

        def may(request: str, namespace: str = "rbac-served") -> bool:
            account = f"--as=system:serviceaccount:{release.name}:{release.name}"
            flags = (account, f"--namespace={namespace}")
            return api_server.kubectl("auth", "can-i", *request.split(), *flags, check=False).returncode == 0

        assert may("create pods --subresource=eviction")
        assert may("patch brokerclusters --subresource=status")
        assert may("get secrets")
        assert may("get namespaces/rbac-served")
        assert not may("get namespaces/default", "default")
        assert not may("get secrets", "default")
        assert not may("get secrets/other", release.name)
        for request in (
            "list secrets",
            "watch secrets",
            "patch secrets",
            "delete secrets",
            "patch brokerusers",
            "delete pods",
            "patch statefulsets",
            "patch brokerclusters",
            "update validatingwebhookconfigurations/other",
        ):
            assert not may(request), request


def test_helm_installs_upgrades_rolls_back_and_uninstalls_it_and_keeps_the_crds(
    empty_server: ApiServer,
) -> None:
    def helm(*args: str | Path) -> None:
        run(
            kubernetes_bin() / "helm", *args, f"--kubeconfig={empty_server.kubeconfig}", "--namespace=default"
        )

    kubectl = empty_server.kubectl
    kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
    helm("install", "brokerconfig", CHART, IMAGE)
    bundle = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "aW5qZWN0ZWQ="}]
    hooks = ("validatingwebhookconfiguration", "brokerconfig")
    kubectl("patch", *hooks, "--type=json", f"--patch={json.dumps(bundle)}")

    narrowed = ("--set=watchNamespaces={default}", "--set=monitoring.dashboard.enabled=true")
    placement = ("--set=nodeSelector.pool=system", "--set=priorityClassName=system-cluster-critical")
    helm(
        "upgrade",
        "brokerconfig",
        CHART,
        IMAGE,
        *placement,
        "--set=podLabels.team=data",
        *narrowed,
        "--set=shards={a}",
    )
    kubectl("get", "deployment", "brokerconfig-shard-a")
    assert "aW5qZWN0ZWQ=" in kubectl("get", *hooks, "--output=json").stdout
    pod = json.loads(
        kubectl("get", "deployment", "brokerconfig", "--output=jsonpath={.spec.template}").stdout
    )
    assert (pod["spec"]["nodeSelector"], pod["metadata"]["labels"]["team"]) == ({"pool": "system"}, "data")
    pod["metadata"]["name"] = "operator"
    manifest = json.dumps({"apiVersion": "v1", "kind": "Pod", **pod})
    kubectl("create", "--dry-run=server", "--filename=-", input=manifest)

    account = "--as=system:serviceaccount:default:brokerconfig"
    everywhere = ("auth", "can-i", "list", "pods", "--all-namespaces", account)
    assert kubectl(*everywhere, check=False).returncode

    # The shards' webhook has to go although a field of it is another manager's.
    bundle[0]["path"] = "/webhooks/4/clientConfig/caBundle"
    kubectl("patch", *hooks, "--type=json", f"--patch={json.dumps(bundle)}")
    helm("rollback", "brokerconfig")
    assert "shards" not in kubectl("get", *hooks, "--output=jsonpath={.webhooks[*].name}").stdout
    kubectl(*everywhere)
    assert kubectl("get", "deployments", "--output=name").stdout.split() == ["deployment.apps/brokerconfig"]
    assert "aW5qZWN0ZWQ=" in kubectl("get", *hooks, "--output=json").stdout

    helm("uninstall", "brokerconfig")
    kinds = "deployments,services,configmaps,roles,clusterroles,validatingwebhookconfigurations"
    assert kubectl("get", kinds, "--selector=app.kubernetes.io/name=brokerconfig").stdout == ""
    assert len(kubectl("get", "crds", "--output=name").stdout.split()) == len(VALIDATED)
