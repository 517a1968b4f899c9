from tests.simulation.scenarios import scenario
from tests.unit.cli.calling import call, call_json, cluster, override, stateful_set, stream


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
