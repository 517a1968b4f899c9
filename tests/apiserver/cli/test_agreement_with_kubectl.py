"""What `validate` makes of a file, held to what kubectl and the API server make of it. No operator runs."""

import json
import re

import pytest
import yaml

from brokerconfig.manifests import schemas
from brokerconfig.manifests.loading import load
from brokerconfig.platforms.statefulset.immutable import refused_edits
from brokerconfig.platforms.statefulset.templates import template_changes
from devtools import REPO
from devtools.commands import run
from devtools.generate.chart_library import BROKER_CHARTS
from devtools.toolchain import kubernetes_bin

NAMESPACE = "agreement"
HEAD = "apiVersion: brokerconfig.dev/v1alpha1\nkind: {}\nmetadata: {{name: NAME{}}}\nspec:\n"
POOL = "{name: main, statefulSet: orders}"


def text(kind, spec, metadata=""):
    return HEAD.format(kind, metadata) + "".join(f"  {key}: {value}\n" for key, value in spec.items())


def cluster(metadata="", **spec):
    return text(
        "BrokerCluster", {"engine": "kafka", "version": '"4.3"', "pools": f"[{POOL}]", **spec}, metadata
    )


def override(**spec):
    return text(
        "BrokerOverride", {"clusterRef": "{name: orders}", "target": "{all: true}", "config": "{}", **spec}
    )


def policy(**spec):
    return text("QueuePolicy", {"clusterRef": "{name: orders}", **spec})


SCALARS = (
    "y,N,yes,Off,oN,tRUE,null,Null,04,08,0o17,0x1F,0b11,-0b11,1_000,1__0,+5,-0,1e3,1E+3,2.197152e+07,1.0,"
    "1.10,.5,5.,+.5,1e21,1e400,9223372036854775807,9223372036854775808,9.223372036854775807e18,"
    "99999999999999999999999,1:30,02:00,2027-01-05,2027-01-05T00:00:00Z,0x,1e,_1,=,'04',50Mi,1.2.3,~,"
    "!!str 04,!!float 1,!!int '7',!Ref 5,! 5,!!binary aGk="
)
CASES = [
    cluster(
        config="".join(f"\n    k{index}:\n    - {text}" for index, text in enumerate(SCALARS.split(",")))
    ),
    cluster(config="{on: 1, 04: 2, 1.5: 3, 'n': 4}"),
    cluster(config="{a: &a {x: 1, z: 1}, b: {x: 2, <<: *a, z: 2}, c: {<<: [{x: 3}, *a]}}"),
    cluster(config="{a: null, b: {c: null}, d: [null]}"),
    *(cluster(config=text) for text in ("", "[]", "x", "{a: .inf}", "{~: 1}", "{a: *b}", "{a: !!int x}")),
    *(cluster(version=text) for text in ("4.3", "4.3.1", "", "'" + "9" * 33 + "'")),
    *(cluster(suspend=text) for text in ("y", "'true'", "1", "null")),
    *(
        cluster(pools=text)
        for text in ("[]", "[null]", POOL, f"[{POOL}, {POOL}]", "[{name: Main, statefulSet: a}]")
    ),
    *(
        cluster(pools=f"[{POOL[:-1]}, firstId: {text}}}]")
        for text in ("1.0", "1.5", "'1'", "-1", "true", "1e2")
    ),
    *(
        cluster(rollout=text)
        for text in ("{approval: manual}", "{pause: 0}", "{aproval: Manual}", "{x: null}")
    ),
    cluster(rollout="{windows: [{start: '02:00', duration: 4h, days: [Sat]}]}"),
    cluster(queueAccess="[{namespaceSelector: {matchLabels: {a: 1}}, queues: [a]}]"),
    cluster(queueAccess="[{namespaceSelector: {matchLabels: {a: null}}, queues: [a]}]"),
    cluster(engine="Kafka"),
    cluster(allow_unknown_keys="[a]"),
    *(
        cluster(f", {text}")
        for text in ("labels: {a: 1}", "labels: {a: a b}", "labels: {a/b/c: d}", "label: {}")
    ),
    *(
        cluster(f", {text}")
        for text in ("annotations: {a: yes}", "labels: {a: null}", "creationTimestamp: null")
    ),
    cluster().replace("NAME", "NAME_"),
    cluster().replace("v1alpha1", "v1"),
    cluster().partition("spec")[0],
    cluster() + "extra: 1\n",
    cluster() + "status: {observedGeneration: 4}\n",
    *(
        override(expiresAt=text)
        for text in ("2027-01-05T00:00:00Z", "2027-01-05", "2027-01-05T00:00:00", "5")
    ),
    *(override(expiresAt=text) for text in ("2027-01-05T00:00:00.5+01:00", "2027-02-30T00:00:00Z")),
    override(config=""),
    override(priority="9223372036854775808"),
    *(policy(retention=f"{{maxBytes: {text}}}") for text in ("10Gi", "1e9", "1.5", "true")),
    *(
        policy(**{key: text})
        for key, text in (("partitions", "0"), ("topics", "[]"), ("queue", "n"), ("queue", "''"))
    ),
    "--- # a comment\n" + policy() + "...\n",
    "--- !!map\n" + policy(),
    "%YAML 1.1\n---\n" + policy(),
    policy().replace(": ", ":\t"),
    policy().replace("  ", "\t"),
]
ENCODINGS = ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")


@pytest.fixture(scope="module")
def kubectl(api_server):
    api_server.kubectl("create", "namespace", NAMESPACE)
    yield lambda *words, **more: api_server.kubectl(f"--namespace={NAMESPACE}", *words, check=False, **more)
    api_server.kubectl("delete", "brokerconfig", "--all", f"--namespace={NAMESPACE}")


def objects_in(output):
    decoder, position = json.JSONDecoder(), 0
    while output[position:].strip():
        found, position = decoder.raw_decode(output, output.index("{", position))
        yield from found.get("items", [found])


def test_both_give_one_verdict_and_read_the_same_values(kubectl, tmp_path):
    files = [(case, "utf-8") for case in CASES] + [
        (policy().replace("\n", "\r\n"), encoding) for encoding in ENCODINGS
    ]
    for index, (case, encoding) in enumerate(files):
        (tmp_path / f"{index}.yaml").write_bytes(case.replace("NAME", f"case-{index}").encode(encoding))
    answer = kubectl("create", "--dry-run=server", "--output=json", "--filename", tmp_path)
    theirs = {body["metadata"]["name"]: body["spec"] for body in objects_in(answer.stdout)}

    assert 15 < len(theirs) < len(files) - 30, answer.stderr
    differing = []
    for index, case in enumerate(files):
        given = load([str(tmp_path / f"{index}.yaml")], NAMESPACE)
        ours = None if any(problem.fails for problem in given.problems) else given.objects[0].body["spec"]
        if as_the_operator_reads(ours) != as_the_operator_reads(theirs.get(f"case-{index}")):
            differing.append((case, ours or given.problems, theirs.get(f"case-{index}")))
    assert not differing, "\n".join(map(str, differing))


def test_an_empty_field_warns_since_only_a_server_side_apply_refuses_it(kubectl, tmp_path):
    (file := tmp_path / "empty.yaml").write_text(cluster(config="").replace("NAME", "empty"))
    (warning,) = load([str(file)], NAMESPACE).problems

    assert (warning.fails, warning.field) == (False, "spec.config")
    assert "spec.config" in kubectl("apply", "--server-side", "--dry-run=server", "--filename", file).stderr


def as_the_operator_reads(spec):
    """Unlike ==, this tells true from 1 and 1 from 1.0."""
    return json.dumps(spec, sort_keys=True)


EDITS = [
    (cluster(), cluster(pools=f"[{POOL[:-1]}, firstId: 0}}]")),
    (cluster(), cluster(pools=f"[{POOL[:-1]}, firstId: 1}}]")),
    (cluster(), cluster(pools="[{name: main, statefulSet: other}]")),
    (cluster(), cluster(pools=f"[{{name: first, statefulSet: other, firstId: 9}}, {POOL}]")),
    (cluster(), cluster(engine="fluxmq")),
    (override(), override(clusterRef="{name: other}")),
    (policy(queue="a"), policy(queue="a", partitions=2)),
    (policy(), policy(queue="a")),
    (policy(), policy(clusterRef="{name: orders, namespace: other}")),
    (policy(match="a*"), policy(match="b*")),
    (policy(), policy(match="a*")),
]


def test_the_cel_rules_refuse_the_same_edits(kubectl, tmp_path):
    sides = []
    for side, flags in enumerate(((), ("--dry-run=server",))):
        file = tmp_path / f"{side}.yaml"
        file.write_text("---\n".join(pair[side].replace("NAME", f"edit-{n}") for n, pair in enumerate(EDITS)))
        answer = kubectl("apply", *flags, "--output=name", "--filename", file)
        sides.append(load([str(file)], NAMESPACE).objects)
    ours = [
        new.identity.name for old, new in zip(*sides, strict=True) if not schemas.admit(new.body, old.body)[1]
    ]

    assert ours == re.findall(r"edit-\d+", answer.stdout) == ["edit-0", "edit-3", "edit-6", "edit-9"]


def test_a_stored_pod_template_is_the_same_as_the_one_in_the_file(kubectl, tmp_path):
    charts = [REPO / "charts" / name for name in BROKER_CHARTS]
    for chart in charts:
        rendered = run(kubernetes_bin() / "helm", "template", chart.name, chart, "--namespace", NAMESPACE)
        (tmp_path / f"{chart.name}.yaml").write_text(rendered.stdout)
    plain = (REPO / "examples/adopt-a-running-cluster/1-as-it-runs.yaml").read_text()
    more = ("resources: {limits: {cpu: 0.5, memory: 1024Mi}}", "ports: [{containerPort: 1}]", "image:")
    (tmp_path / "plain.yaml").write_text(plain.replace("image:", "\n          ".join(more)))
    given = [obj.body for obj in load([str(tmp_path)], NAMESPACE).objects if obj.kind == "StatefulSet"]
    answer = kubectl(
        "create", "--dry-run=server", "--output=json", "--filename=-", input="".join(map(json.dumps, given))
    )

    assert len(given) > len(charts)
    for written, stored in zip(given, objects_in(answer.stdout), strict=True):
        old, new = stored["spec"]["template"], written["spec"]["template"]
        assert old != new
        assert template_changes(old, new) == []
        (change,) = template_changes(old, new | {"spec": new["spec"] | {"hostUsers": False}})
        assert str(change) == "spec.hostUsers unset -> false"
        assert list(refused_edits(stored["spec"], written["spec"])) == []


def test_the_edits_of_a_stateful_set_that_kubernetes_refuses_are_those_that_plan_names(kubectl):
    rendered = run(kubernetes_bin() / "helm", "template", "fixed", REPO / "charts/kafka", "-n", NAMESPACE)
    (written,) = (body for body in yaml.safe_load_all(rendered.stdout) if body["kind"] == "StatefulSet")
    stored = json.loads(kubectl("create", "--output=json", "--filename=-", input=json.dumps(written)).stdout)
    spec, (claim,) = written["spec"], written["spec"]["volumeClaimTemplates"]

    def claims(**fields):
        return {"volumeClaimTemplates": [claim | {"spec": claim["spec"] | fields}]}

    fewer = dict(list(spec["selector"]["matchLabels"].items())[:1])
    refused = [
        claims(resources={"requests": {"storage": "20Gi"}}),
        claims(storageClassName="fast"),
        {"volumeClaimTemplates": [claim, claim | {"metadata": {"name": "more"}}]},
        {"serviceName": "other"},
        {"podManagementPolicy": None},
        {"selector": {"matchLabels": fewer}},
    ]
    accepted = [
        claims(resources={"requests": {"storage": "10240Mi"}}),
        claims(volumeMode="Filesystem"),
        {"replicas": 4, "minReadySeconds": 5, "revisionHistoryLimit": 3, "ordinals": {"start": 1}},
        {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}},
    ]
    for edit in (*refused, *accepted):
        body = json.dumps(written | {"spec": spec | edit})
        answer = kubectl("replace", "--dry-run=server", "--filename=-", input=body)
        ours = any(refused_edits(stored["spec"], spec | edit))
        assert (ours, bool(answer.returncode)) == (edit in refused,) * 2, (edit, answer.stderr)
