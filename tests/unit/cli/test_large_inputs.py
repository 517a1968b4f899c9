"""Work that must not be repeated for each object. Calls are counted, since a busy machine skews times."""

from unittest.mock import Mock

import pytest

from brokerconfig.config import validation
from brokerconfig.engines.registry import engine_names
from brokerconfig.manifests import documents
from brokerconfig.resources.queues import capacity, policies
from devtools.bench.repositories import write_teams
from tests.unit.cli.calling import call_json, cluster, override, policy, said, stateful_set, stream


def counted(monkeypatch, module, name):
    monkeypatch.setattr(module, name, spy := Mock(wraps=getattr(module, name)))
    return spy


def test_brokers_are_checked_no_oftener_for_more_overrides(monkeypatch):
    checks = counted(monkeypatch, validation, "check_brokers")

    def count(brokers):
        checks.reset_mock()
        own = (override(f"o{n}", {"num.io.threads": 9}, {"brokers": [f"orders-{n}"]}) for n in range(brokers))
        assert call_json("validate", "-", input=stream(cluster(), stateful_set(brokers), *own))[0] == 0
        return checks.call_count

    assert count(12) == count(3) > 0


def test_an_override_that_is_declared_twice_is_judged_by_each_of_its_specs():
    wrong = {"replica.fetch.wait.max.ms": 9000, "replica.lag.time.max.ms": 8000}
    objects = cluster(), override("twice", wrong), override("twice", {"num.io.threads": 9})

    (fault,) = said(call_json("validate", "-", input=stream(*objects))[1]["faults"])

    assert "must not exceed" in fault


def test_a_file_past_the_limit_on_values_is_refused_whole_and_other_files_are_judged(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_VALUES", 200)
    (tmp_path / "a.yaml").write_text(stream(cluster(), policy("wrong", config={"nope": 1})))
    (tmp_path / "b.yaml").write_text(stream(*(policy(f"p{n}", config={"nope": n}) for n in range(30))))

    code, answer = call_json("validate", tmp_path)

    other, refusal = answer["faults"]
    assert (code, answer["objects"], other["object"]) == (1, 2, "QueuePolicy/wrong")
    assert refusal["message"] == (
        "has more than 200 values, counting keys too, with its aliases written out; "
        "split the file at a --- above this line, or shorten it"
    )


@pytest.mark.parametrize("engine", engine_names())
def test_a_further_policy_is_parsed_once_and_read_once(tmp_path, monkeypatch, engine):
    parses, reads = counted(monkeypatch, documents, "_Builder"), counted(monkeypatch, policies, "parse_spec")

    def calls(*words):
        parses.reset_mock(), reads.reset_mock()
        assert call_json(*words)[1]["faults"] == []
        return parses.call_count, reads.call_count

    def of(count):
        write_teams(folder := tmp_path / str(count), engine, count, edited=False)
        return *calls("validate", folder), *calls("plan", folder, "--against", folder)

    further = [(more - fewer) / 60 for fewer, more in zip(of(90), of(150), strict=True)]

    # A pattern is read again when the first policy comes that it matches.
    assert further == pytest.approx([1, 1, 1, 1], abs=0.2)


def test_a_policy_past_the_limit_on_a_clusters_queues_stalls(monkeypatch):
    monkeypatch.setattr(capacity, "MOST_QUEUES", 3)
    monkeypatch.setattr(capacity, "_ASSURED", 1)
    objects = [cluster(), stateful_set(), *(policy(f"queue-{number}") for number in range(4))]
    assert call_json("validate", "-", input=stream(*objects[:-1]))[0] == 0
    status, report = call_json("validate", "-", input=stream(*objects))
    (fault,) = report["faults"]
    assert (status, fault["object"]) == (1, "QueuePolicy/queue-3")
    assert "limit of 3 queues" in fault["message"]
