"""The marker: a file's own account of itself, in a key that the broker never reads.

FluxMQ has no call that shows its configuration. But a reload lists each restart key whose value in the
file is not the one that the process started with, and start.sh sees to it that the marker's never is.
"""

import base64
import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from brokerconfig.catalog.values import Value

PREFIX = "brokerconfig:"


@dataclass(frozen=True, slots=True)
class Marker:
    cluster_id: str
    revision: str
    values: dict[str, Value]
    """A secret stands here as its reference."""

    def __str__(self) -> str:
        text = json.dumps(
            [self.cluster_id, self.revision, self.values], sort_keys=True, separators=(",", ":")
        )
        return PREFIX + base64.b64encode(text.encode()).decode()


_CONTENT = TypeAdapter(tuple[str, str, dict[str, Value]])


def read_marker(text: object) -> Marker | None:
    try:
        return Marker(*_CONTENT.validate_json(base64.b64decode(str(text).partition(PREFIX)[2])))
    except ValueError:
        return None
