from pathlib import Path

import pytest

from devtools.sandbox import Sandbox, SandboxError, cgroups
from devtools.sandbox.state import State


def test_removal_leaves_nothing_and_can_be_repeated(tmp_path: Path) -> None:
    state = State(tmp_path / "sandbox")
    state.create()
    (state.logs / "etcd.log").write_text("a line")

    state.remove()
    state.remove()

    assert list(tmp_path.iterdir()) == []


def test_removal_does_not_follow_a_link_out_of_the_directory(tmp_path: Path) -> None:
    state = State(tmp_path / "sandbox")
    state.create()
    (tmp_path / "work").mkdir()
    (tmp_path / "work/notes").touch()
    (state.directory / "link").symlink_to(tmp_path / "work")

    state.remove()

    assert (tmp_path / "work/notes").exists()


def test_a_directory_with_other_files_is_neither_used_nor_removed(tmp_path: Path) -> None:
    (tmp_path / "notes").touch()

    for action in (State(tmp_path).create, State(tmp_path).remove):
        with pytest.raises(SandboxError, match="BROKERCONFIG_SANDBOX"):
            action()

    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_commands_get_the_sandboxs_cluster_and_no_proxy(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("BROKERCONFIG_SANDBOX", str(tmp_path))
    for name in ("KUBECONFIG", "https_proxy", "HELM_KUBECONTEXT", "EDITOR"):
        monkeypatch.setenv(name, "ambient")

    environment = Sandbox().environment()

    assert Path(environment["KUBECONFIG"]).parent == tmp_path
    assert [name for name, value in environment.items() if value == "ambient"] == ["EDITOR"]


def test_v1_hierarchies_keep_joint_controllers_together_and_leave_out_v2() -> None:
    membership = "4:cpu,cpuacct:/user.slice\n1:name=systemd:/a:b\n0::/init.scope\n"

    assert cgroups.v1_hierarchies(membership) == {"cpu,cpuacct": "/user.slice", "name=systemd": "/a:b"}
