"""A policy that is taken from its twin, held to one that is parsed by itself."""

import pytest

from brokerconfig.catalog.findings import Finding
from brokerconfig.manifests.loading import load
from brokerconfig.manifests.problems import Severity
from brokerconfig.manifests.twins import Twins

HEAD = "apiVersion: brokerconfig.dev/v1alpha1\nkind: QueuePolicy\n"
SPEC = "spec:\n  clusterRef:\n    name: orders\n  partitions: 2\n"
NAMED = HEAD + "metadata:\n  name: {}\n"
NAMES = [
    "pay.invoices",
    "pay--refunds",
    "pay..refunds",
    "Pay.Refunds",
    "pay_refunds",
    "no",
    "123456",
    "x" * 254,
]


def loaded(path):
    found = load([path], "default")
    objects = [
        (obj.identity, obj.body, obj.problem(Severity.WARNING, Finding("spec.partitions", "")))
        for obj in found.objects
    ]
    return objects, found.problems


@pytest.mark.parametrize(
    ("template", "twins"),
    [
        (NAMED + SPEC, 1),
        (NAMED + SPEC + "  queue: {}\n", 1),
        (NAMED.format("constant") + SPEC + "  queue: {}\n", 4),
        (NAMED + SPEC + "  config:\n", 0),
        (NAMED + SPEC + "  partitions: 3\n", 0),
        (NAMED + SPEC + "  queue: {}\n    more\n", 0),
        (HEAD + "metadata: &same\n  name: {}\nspec:\n  clusterRef: *same\n", 0),
        (HEAD + "metadata: {{name: pay.invoices}}\n" + SPEC + "status:\n  name: {}\n", 0),
    ],
    ids=range(8),
)
def test_it_is_the_same_object_at_its_own_lines(tmp_path, monkeypatch, template, twins):
    (file := tmp_path / "all.yaml").write_text("---\n".join(template.format(name, name) for name in NAMES))
    assert sum(bool(obj.lines_below) for obj in load([file], "default").objects) == twins
    with_twins = loaded(file)
    monkeypatch.setattr(Twins, "find", lambda *_: None)
    assert with_twins == loaded(file)


def test_a_copy_in_another_file_is_at_its_own_place(tmp_path):
    document = HEAD + "metadata: {name: pay}\n" + SPEC
    (tmp_path / "a.yaml").write_text(document)
    (tmp_path / "b.yaml").write_text(f"# Moved.\n---\n{document}")

    (_, _, first), (_, _, second) = loaded(tmp_path)[0]

    assert (first.file, first.line) == (str(tmp_path / "a.yaml"), 7)
    assert (second.file, second.line) == (str(tmp_path / "b.yaml"), 9)
