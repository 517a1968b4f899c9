"""start.sh, with programs that only say that they were called."""

import os
import subprocess

import pytest

from brokerconfig.engines.volumes import PERMITS_FILE, render_permits
from tests.unit.engines.fluxmq.specs import ENGINE, RAFT, file_of

PROGRAMS = {
    "hostname": "echo orders-0.orders.shop.svc.cluster.local",
    # No record, then that of the pod before this one, then its own.
    "nslookup": """echo lookup >>"$TMPDIR/calls"
        case $(grep -c . "$TMPDIR/calls") in
        1) exit 1 ;; 2) echo "Address: 10.0.0.77" ;; *) echo "Address: 10.0.0.7" ;;
        esac""",
    "sleep": "true",
    "wget": "true",
    "fluxmq": 'cat "$2" >/dev/null; echo start >>"$TMPDIR/calls"',
}


@pytest.mark.parametrize(("config", "lookups"), [(RAFT, 3), ({}, 0)])
def test_with_raft_the_broker_starts_once_its_name_leads_to_its_pod(tmp_path, config, lookups):
    for name, text in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "start.sh").write_text(ENGINE.start_script())
    (tmp_path / "orders-0.yaml").write_text(file_of(config))
    pod = {"POD_NAME": "orders-0", "POD_IP": "10.0.0.7", "TMPDIR": str(tmp_path)}
    pod["BROKERCONFIG_VOLUME_TOKEN"] = "1"
    (tmp_path / PERMITS_FILE).write_text(render_permits(False, {"orders-0": "1"}))

    subprocess.run(
        ["sh", tmp_path / "start.sh"],
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}", **pod},
        check=True,
        timeout=30,
    )

    assert (tmp_path / "calls").read_text().split() == [*["lookup"] * lookups, "start"]
