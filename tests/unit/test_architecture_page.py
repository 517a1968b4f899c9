import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "operator" / "brokerconfig"
PATHS = set(re.findall(r"`([a-z_]+/[\w/.]*)`", (ROOT / "docs" / "architecture.md").read_text()))


def test_every_path_on_the_page_exists():
    assert [path for path in PATHS if not (PACKAGE / path).exists() and not (ROOT / path).exists()] == []


def test_every_folder_is_on_the_page():
    assert {f"{init.parent.name}/" for init in PACKAGE.glob("*/__init__.py")} <= PATHS
