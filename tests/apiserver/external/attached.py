"""One external BrokerCluster and its objects, as a user drives them with kubectl."""

import base64
import json
import secrets

from devtools.waiting import wait_for

API = "brokerconfig.dev/v1alpha1"
HOME, TEAM = "external-home", "external-team"
KINDS = "brokerusers,queuepolicies,brokeroverrides,brokerclusters"


class Attached:
    def __init__(self, api_server):
        self.api_server, self.name, self.spec = api_server, f"x{secrets.token_hex(3)}", {}
        self.cluster = f"brokercluster/{self.name}"

    def kubectl(self, *words, namespace=HOME, **options):
        return self.api_server.kubectl(f"--namespace={namespace}", *words, **options)

    def apply(self, kind, name, spec, namespace=HOME, check=True):
        metadata = {"name": name, "labels": {"test": self.name}}
        body = {"apiVersion": API, "kind": kind, "metadata": metadata, "spec": spec}
        return self.kubectl("apply", "--filename=-", input=json.dumps(body), namespace=namespace, check=check)

    def attach(self, *addresses, engine="kafka", version="4.3", **spec):
        external = {"bootstrap": list(addresses)}
        return self.edit(
            engine=engine, version=version, external=external, **{"drift": {"interval": "1s"}, **spec}
        )

    def edit(self, check=True, **changes):
        """A field that is None is removed."""
        spec = {field: value for field, value in (self.spec | changes).items() if value is not None}
        result = self.apply("BrokerCluster", self.name, spec, check=check)
        self.spec = self.spec if result.returncode else spec
        return result

    def policy(self, name, namespace=HOME, check=True, **spec):
        reference = {"name": self.name, "namespace": HOME}
        return self.apply("QueuePolicy", name, {"clusterRef": reference, **spec}, namespace, check)

    def user(self, name, namespace=HOME, check=True, **spec):
        reference = {"name": self.name, "namespace": HOME}
        return self.apply("BrokerUser", name, {"clusterRef": reference, **spec}, namespace, check)

    def secret_data(self, name, namespace=HOME):
        data = self.get(f"secret/{name}", namespace)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def override(self, name, target, config, check=True, **spec):
        spec = {"clusterRef": {"name": self.name}, "target": target, "config": config, **spec}
        return self.apply("BrokerOverride", name, spec, check=check)

    def secret(self, name, **data):
        metadata = {"name": name, "labels": {"brokerconfig.dev/readable": "true"}}
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}
        self.kubectl("apply", "--filename=-", input=json.dumps(body))

    def get(self, resource=None, namespace=HOME):
        return json.loads(
            self.kubectl("get", resource or self.cluster, "--output=json", namespace=namespace).stdout
        )

    def until(self, reason, resource=None, saying="", condition="Applied", namespace=HOME, timeout=90):
        """The status, once that condition is about the latest spec, and has this reason and this text."""
        seen = []

        def probe():
            body = self.get(resource, namespace)
            seen[:] = [found for found in body["status"].get("conditions", ()) if found["type"] == condition]
            is_current = body["status"]["observedGeneration"] == body["metadata"]["generation"]
            matches = any(found["reason"] == reason and saying in found["message"] for found in seen)
            return body["status"] if is_current and matches else None

        try:
            return wait_for(f"{resource or self.cluster} to be {reason}", probe, timeout=timeout)
        except TimeoutError as error:
            error.add_note(f"Last seen: {seen}")
            raise

    def close(self):
        for namespace in (TEAM, HOME):
            self.kubectl("delete", KINDS, f"--selector=test={self.name}", "--wait=false", namespace=namespace)


def condition(status, kind):
    return next(found for found in status["conditions"] if found["type"] == kind)
