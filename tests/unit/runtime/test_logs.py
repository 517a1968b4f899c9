import json
import sys

from devtools.commands import run

SCRIPT = """
import logging, warnings
from brokerconfig.runtime import logs
logs.configure("debug")
logging.getLogger("kafka.conn").critical("a request")
logging.getLogger("kopf.objects").error("a denial")
logging.getLogger("aiohttp").debug("a body")
logging.getLogger("brokerconfig.x").debug("two\\nlines", extra={"cluster": "orders"})
warnings.warn("old")
"""


def test_lines_are_json_and_libraries_that_quote_values_are_silent() -> None:
    ours, warning = map(json.loads, run(sys.executable, "-c", SCRIPT).stderr.splitlines())
    assert (ours["level"], ours["message"], ours["cluster"]) == ("debug", "two\nlines", "orders")
    assert "old" in warning["message"]
