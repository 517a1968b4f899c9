"""What the status says for each way in which a real API server turns down an eviction."""

import asyncio
import json
import secrets
import ssl
from base64 import b64encode

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from brokerconfig.api.status import STALLING
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import PODS, Resource
from brokerconfig.platforms.statefulset.evictions import evict
from brokerconfig.platforms.statefulset.pods import read_pod

NAMESPACES = Resource("", "v1", "namespaces", "Namespace")
BUDGETS = Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")
ADMISSION = "admissionregistration.k8s.io"
POLICIES = Resource(ADMISSION, "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
BINDINGS = Resource(ADMISSION, "v1", "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding")
WEBHOOKS = Resource(ADMISSION, "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration")
FLOW_CONTROL = "flowcontrol.apiserver.k8s.io"
PRIORITY_LEVELS = Resource(FLOW_CONTROL, "v1", "prioritylevelconfigurations", "PriorityLevelConfiguration")
FLOW_SCHEMAS = Resource(FLOW_CONTROL, "v1", "flowschemas", "FlowSchema")
EVICTIONS = {
    "apiGroups": [""],
    "apiVersions": ["v1"],
    "operations": ["CREATE"],
    "resources": ["pods/eviction"],
}


class Scene:
    def __init__(self, client):
        self.client, self.namespace = client, f"eviction-{secrets.token_hex(3)}"
        self.selector = {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}}

    async def add_budget(self, name):
        await self.client.create(
            BUDGETS,
            self.namespace,
            {"metadata": {"name": name}, "spec": {"maxUnavailable": 1, "selector": {}}},
        )
        counts = {"disruptionsAllowed": 0, "currentHealthy": 2, "desiredHealthy": 2, "expectedPods": 3}
        patch = {"status": {"observedGeneration": 1, **counts}}
        await self.client.patch_status(BUDGETS, self.namespace, name, patch)

    async def problem(self, awaited=""):
        """Tries until the message has `awaited`, since admission takes up a new object a moment later."""
        pod = read_pod(await self.client.get(PODS, self.namespace, "orders-0"))
        async with asyncio.timeout(15):
            while True:
                problem = (await evict(self.client, self.namespace, pod)).refusal
                if awaited in problem.message:
                    return problem


@pytest.fixture
async def scene(api_server):
    """A ready pod that the budget `orders` keeps."""
    async with KubeClient.connect(api_server.kubeconfig) as client:
        scene = Scene(client)
        await client.create(NAMESPACES, None, {"metadata": {"name": scene.namespace}})
        spec = {"containers": [{"name": "broker", "image": "example.invalid/broker"}]}
        await client.create(PODS, scene.namespace, {"metadata": {"name": "orders-0"}, "spec": spec})
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        await client.patch_status(PODS, scene.namespace, "orders-0", {"status": ready})
        await scene.add_budget("orders")
        yield scene


async def test_a_budget_that_is_used_up_is_named_and_waited_for(scene):
    problem = await scene.problem()

    assert problem.reason == "WaitingForSafety"
    assert problem.message.startswith("orders-0 cannot restart yet: a PodDisruptionBudget forbids it: ")
    assert "orders needs 2 healthy pods and has 2" in problem.message


async def test_two_budgets_on_one_pod_stall(scene):
    await scene.add_budget("every-pod")
    problem = await scene.problem()

    assert problem.reason == "EvictionRefused" and problem.reason in STALLING
    assert "more than one PodDisruptionBudget" in problem.message
    assert f"kubectl -n {scene.namespace} get pdb" in problem.message


async def test_a_policy_that_denies_evictions_stalls_and_is_quoted(scene):
    metadata = {"name": scene.namespace}
    policy = {
        "matchConstraints": {"resourceRules": [EVICTIONS], "namespaceSelector": scene.selector},
        "validations": [{"expression": "false", "message": "brokers stay put"}],
    }
    binding = {"policyName": scene.namespace, "validationActions": ["Deny"]}
    await scene.client.create(POLICIES, None, {"metadata": metadata, "spec": policy})
    await scene.client.create(BINDINGS, None, {"metadata": metadata, "spec": binding})

    assert (await scene.problem("brokers stay put")).reason == "EvictionRefused"


def account_with(verbs, api_server, namespace, directory):
    """The kubeconfig of a new service account."""
    here = f"--namespace={namespace}"
    api_server.kubectl("create", "serviceaccount", "operator", here)
    api_server.kubectl("create", "role", "operator", f"--verb={verbs}", "--resource=pods,pods/eviction", here)
    account = f"--serviceaccount={namespace}:operator"
    api_server.kubectl("create", "rolebinding", "operator", "--role=operator", account, here)
    kubeconfig = json.loads(api_server.kubeconfig.read_text())
    kubeconfig["users"][0]["user"]["token"] = api_server.kubectl("create", "token", "operator", here).stdout
    (directory / "kubeconfig").write_text(json.dumps(kubeconfig))
    return directory / "kubeconfig"


async def test_a_missing_right_to_evict_stalls(scene, api_server, tmp_path):
    async with KubeClient.connect(account_with("get", api_server, scene.namespace, tmp_path)) as scene.client:
        problem = await scene.problem()

    assert problem.reason == "EvictionRefused"
    assert 'cannot create resource "pods/eviction"' in problem.message


async def test_throttling_is_not_blamed_on_a_budget(scene, api_server, tmp_path):
    metadata = {"name": scene.namespace}
    no_seats = {
        "nominalConcurrencyShares": 0,
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Reject"},
    }
    level = {"type": "Limited", "limited": no_seats}
    account = {"kind": "ServiceAccount", "serviceAccount": {"name": "operator", "namespace": scene.namespace}}
    rule = {"verbs": ["create"], "apiGroups": [""], "resources": ["pods/eviction"], "namespaces": ["*"]}
    schema = {
        "priorityLevelConfiguration": metadata,
        "rules": [{"subjects": [account], "resourceRules": [rule]}],
    }
    await scene.client.create(PRIORITY_LEVELS, None, {"metadata": metadata, "spec": level})
    await scene.client.create(FLOW_SCHEMAS, None, {"metadata": metadata, "spec": schema})
    kubeconfig = account_with("get,create", api_server, scene.namespace, tmp_path)
    async with KubeClient.connect(kubeconfig) as scene.client:
        # A level with no seats still lets one request at a time through.
        rivals = [asyncio.create_task(scene.problem("429 Too Many Requests")) for _ in range(8)]
        done, _ = await asyncio.wait(rivals, return_when=asyncio.FIRST_COMPLETED)
        for rival in rivals:
            rival.cancel()
        await asyncio.gather(*rivals, return_exceptions=True)
    problem = done.pop().result()

    assert problem.reason == "Applying"
    assert "PodDisruptionBudget" not in problem.message


@pytest.mark.parametrize(("code", "reason"), [(429, "WaitingForSafety"), (500, "EvictionRefused")])
async def test_a_webhook_that_denies_is_quoted_and_no_budget_is_blamed(scene, webhook, code, reason):
    await register(scene, webhook(code))
    problem = await scene.problem("not this pod")

    assert problem.reason == reason
    assert "PodDisruptionBudget" not in problem.message


async def test_a_webhook_that_is_down_does_not_stall(scene, webhook):
    await register(scene, webhook("absent"))

    with pytest.raises(KubeError, match="failed calling webhook"):
        await scene.problem("never")


async def register(scene, config):
    entry = {
        "name": "guard.example.com",
        "clientConfig": config,
        "rules": [EVICTIONS],
        "namespaceSelector": scene.selector,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    await scene.client.create(WEBHOOKS, None, {"metadata": {"name": scene.namespace}, "webhooks": [entry]})


@pytest.fixture
async def webhook(api_server):
    """The `clientConfig` of a webhook that denies with the code in its path."""

    async def deny(request):
        review = await request.json()
        status = {"code": int(request.match_info["code"]), "message": "not this pod"}
        answer = {"uid": review.pop("request")["uid"], "allowed": False, "status": status}
        return web.json_response({**review, "response": answer})

    app = web.Application()
    app.router.add_post(r"/{code:\d+}", deny)
    certificate = api_server.directory / "server.crt"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, api_server.directory / "server.key")
    server = TestServer(app)
    await server.start_server(ssl=context)
    bundle = b64encode(certificate.read_bytes()).decode()
    yield lambda path: {"url": str(server.make_url(f"/{path}")), "caBundle": bundle}
    await server.close()
