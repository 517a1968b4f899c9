"""Reads the input together with the files that it is compared with."""

from pathlib import Path

from brokerconfig.cli import printing
from brokerconfig.cli.options import give_up
from brokerconfig.cli.problems import as_line
from brokerconfig.manifests.loading import Input, load
from brokerconfig.manifests.twins import Twins
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.preview.comparing import Baseline
from brokerconfig.preview.object_sets import as_settled


def against_files(paths: list[Path], against: list[Path], namespace: str) -> tuple[Input, Baseline]:
    if [*paths, *against].count(Path("-")) > 1:
        give_up("standard input can be read only once; put one side in a file")
    twins = Twins()
    given, earlier = (load(side, namespace, twins) for side in (paths, against))
    # Without the objects of an unreadable file, a restart would look like a first boot.
    if unread := [problem for problem in earlier.problems if problem.fails and not problem.subject]:
        give_up(f"--against cannot be read: {printing.plain(as_line(unread[0]))}")
    given.notes += (
        f"{obj.kind}/{obj.identity.name} in {obj.file} could never be applied, so it counts as absent"
        for obj in earlier.refused
    )
    return given, Baseline(as_settled(earlier.objects), declared_workloads)
