from brokerconfig.cli.gathering import gather
from brokerconfig.kube.resources import BROKER_CLUSTERS, STATEFUL_SETS
from brokerconfig.manifests.objects import Object
from brokerconfig.preview.rendering import clusters_after, files_of
from tests.simulation import clock
from tests.simulation.manifests import NAMESPACE
from tests.simulation.scenarios import scenario
from tests.unit.cli.calling import call, call_json, cluster, override, stateful_set, stream
from tests.unit.cli.test_plan_comes_true import Snapshot


@scenario(booted=False)
async def test_the_file_is_the_one_that_the_operator_writes(world):
    config, own = {"num.io.threads": 16, "metadata.log.dir": "/$(POD_NAME)"}, {"num.partitions": 3}
    world.override("one", own, "orders-1")
    await world.boot(config)
    # The cluster id follows from the uid, which a manifest has only once it is stored.
    stored = cluster(config, metadata={"uid": world.cluster()["metadata"]["uid"]})
    given = stream(stored, override("one", own, {"brokers": ["orders-1"]}))

    for pod in ("orders-0", "orders-1"):
        assert call("render", "-", "--pod", pod, "-n", "shop", input=given).stdout == world.file_text(pod)


def test_a_fifth_pod_takes_a_stateful_set():
    assumed = call("render", "-", "--pod=orders-4", input=stream(cluster()))
    code, answer = call_json("render", "-", "--pod=orders-4", input=stream(cluster(), stateful_set(5)))

    assert (assumed.exit_code, assumed.stdout) == (2, "")
    assert "three pods are assumed" in assumed.stderr
    assert (code, answer["file"]) == (0, "orders-4.properties")
    assert "node.id=4\n" in answer["content"]


def test_faulty_input_gives_no_file():
    done = call("render", "-", "--pod=orders-0", input=stream(cluster({"nope": 1})))

    assert (done.exit_code, done.stdout) == (1, "")
    assert "spec.config.nope" in done.stderr


@scenario
async def test_a_running_cluster_keeps_its_id_and_voters_and_gets_the_edited_keys(world):
    before = Snapshot(world.store)
    world.scale(4)
    world.configure({"num.partitions": 3, "num.io.threads": 16})
    edited = Snapshot(world.store).objects
    given = [
        Object.of(body, NAMESPACE, "edit")
        for kind in (BROKER_CLUSTERS, STATEFUL_SETS)
        for body in edited[kind].values()
    ]
    baseline = await gather(before, given)
    (after,) = clusters_after(baseline, given)
    rendered = {file.pod: file.text for file in files_of(baseline, after, clock.date())}
    await world.wait(2)
    await world.until(world.is_applied, within=300)

    for pod in (f"orders-{ordinal}" for ordinal in range(4)):
        assert rendered[pod] == world.file_text(pod)


def test_a_pod_that_joins_later_is_no_voter(tmp_path):
    (tmp_path / "first.yaml").write_text(stream(cluster(), stateful_set(3)))
    grown = stream(cluster(), stateful_set(4))
    first_boot = call("render", "-", "--pod=orders-3", input=grown)
    later = call("render", "-", "--pod=orders-3", "--against", tmp_path, input=grown)

    assert "process.roles=broker,controller\n" in first_boot.stdout and "first boot" in first_boot.stderr
    assert ("process.roles=broker\n" in later.stdout, later.stderr) == (True, "")
