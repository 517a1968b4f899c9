import hashlib
import io
import json
import re
import tarfile
from pathlib import Path

import yaml

from devtools import REPO
from devtools.sandbox.images import kafka
from devtools.sandbox.images.archive import write_archive
from devtools.sandbox.images.operator import tree_fingerprint


def test_an_archive_names_its_layer_by_digest_and_any_user_can_read_it(tmp_path: Path) -> None:
    root = tmp_path / "root"
    root.mkdir()
    (root / "program").touch(0o700)
    (root / "data").touch(0o600)

    write_archive(root, ["localhost/a:1"], {"Cmd": ["/program"]}, tmp_path / "image.tar")

    with tarfile.open(tmp_path / "image.tar") as archive:
        parts = {member.name: archive.extractfile(member).read() for member in archive}
    (manifest,) = json.loads(parts["manifest.json"])
    layer = parts[manifest["Layers"][0]]
    digests = json.loads(parts[manifest["Config"]])["rootfs"]["diff_ids"]
    assert manifest["RepoTags"] == ["localhost/a:1"]
    assert digests == [f"sha256:{hashlib.sha256(layer).hexdigest()}"]
    with tarfile.open(fileobj=io.BytesIO(layer)) as files:
        assert {file.name: file.mode for file in files} == {"program": 0o755, "data": 0o644}


def test_an_edit_or_a_rename_makes_a_new_operator_image_and_bytecode_does_not(tmp_path: Path) -> None:
    (tmp_path / "a.py").write_text("one")
    first = tree_fingerprint(tmp_path)
    (tmp_path / "a.pyc").touch()
    assert tree_fingerprint(tmp_path) == first

    (tmp_path / "a.py").write_text("two")
    edited = tree_fingerprint(tmp_path)
    (tmp_path / "a.py").rename(tmp_path / "b.py")
    assert len({first, edited, tree_fingerprint(tmp_path)}) == 3


def test_the_sandbox_has_the_kafka_charts_default_image() -> None:
    assert yaml.safe_load((REPO / "charts/kafka/Chart.yaml").read_text())["appVersion"] in kafka.tags()


def test_the_image_and_the_makefile_use_the_same_uv() -> None:
    (version,) = re.findall(r"^version=(.+)", (REPO / "dev/uv").read_text(), re.MULTILINE)

    assert f"uv=={version} " in (REPO / "Dockerfile").read_text()
