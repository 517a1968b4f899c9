"""Applies what `import` prints, and reads running brokers as `import --statefulset` does."""

import asyncio
import json
from dataclasses import replace

from brokerconfig.engines.importing import Fate
from brokerconfig.engines.registry import find_importer
from tests.apiserver.external.attached import HOME
from tests.apiserver.external.test_import_and_plan import apply_and_wait
from tests.unit.cli.calling import call


def run_import(attached, *words):
    done = call("import", *words, f"--name={attached.name}", f"--namespace={HOME}", "--output=json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)["items"], json.loads(done.stderr), done.output


def users_in(bodies):
    users = (body for body in bodies if body["kind"] == "BrokerUser")
    return {body["spec"]["authentication"]["principal"]: body for body in users}


def apply_import(attached, bodies, report, **secret_values):
    """Returns the reasons of the Events that tell of a change to its users."""
    for secret in report["secrets"]:
        attached.secret(secret["name"], **{key: secret_values[key] for key in secret["keys"]})
    apply_and_wait(attached, bodies)
    names = {body["metadata"]["name"] for body in users_in(bodies).values()}
    events = attached.get("events")["items"]
    return {event["reason"] for event in events if event["involvedObject"]["name"] in names} - {"Applied"}


def from_pods(engine, version, *pods):
    """The ACLs by principal, and the notes."""
    pods = [replace(pod, node=replace(pod.node, fqdn="127.0.0.1")) for pod in pods]
    found = asyncio.run(find_importer(engine).read_running(pods, version))
    assert [
        entry.reason for entry in found.others if entry.fate is Fate.REJECTED and "users" in entry.key
    ] == []
    return {user.principal: set(user.acls) for user in found.users}, found.notes
