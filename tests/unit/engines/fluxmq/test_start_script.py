"""start.sh, with programs that only say how they were called."""

import os
import shutil
import subprocess

import yaml

from brokerconfig.engines.volumes import PERMITS_FILE, render_permits
from tests.unit.engines.fluxmq.specs import ENGINE, RAFT, file_of

FULL_NAME = "orders-0.orders.shop.svc.example.test"
PROGRAMS = {"hostname": f"echo {FULL_NAME}", "wget": "true", "fluxmq": 'cat "$2" >"$TMPDIR/started-on"'}


def start(pod, config, path=os.environ["PATH"]):
    for name, text in PROGRAMS.items():
        (pod / name).write_text(f"#!/bin/sh\n{text}\n")
        (pod / name).chmod(0o755)
    (pod / "start.sh").write_text(ENGINE.start_script())
    (pod / "orders-0.yaml").write_text(file_of({**config, "storage.badger_dir": f"{pod}/data"}))
    (pod / PERMITS_FILE).write_text(render_permits(False, {"orders-0": "1"}))
    environment = {"POD_NAME": "orders-0", "POD_IP": "10.0.0.7", "BROKERCONFIG_VOLUME_TOKEN": "1"}
    environment |= {"PATH": f"{pod}:{path}", "TMPDIR": str(pod)}
    with (pod / "log").open("w") as log:
        command = [shutil.which("sh"), pod / "start.sh"]
        return subprocess.run(command, env=environment, stderr=log, timeout=30, check=False).returncode


def test_raft_listens_on_the_name_in_etc_hosts_so_that_no_dns_cache_can_mislead_it(tmp_path):
    assert start(tmp_path, RAFT) == 0

    cluster = yaml.safe_load((tmp_path / "started-on").read_text())["cluster"]
    assert cluster["raft"]["bind_addr"] == f"{FULL_NAME}:7100"
    assert cluster["etcd"]["bind_addr"] == "10.0.0.7:2380"
    assert cluster["transport"]["peers"]["orders-0"] == "orders-0.orders.shop.svc:7948"


def test_an_image_that_lacks_programs_names_them_all_for_the_status(tmp_path):
    assert start(tmp_path, {}, path="/nowhere") == 1

    error = ENGINE.read_log((tmp_path / "log").read_text()).error
    assert error.startswith("the image has no awk, base64, cat, ")
    assert "set the container's image" in error
