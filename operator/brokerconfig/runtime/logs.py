"""One JSON object per line, on standard error."""

import json
import logging
from datetime import UTC, datetime

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}

# Both quote what they handle, secret values included: kafka its requests, kopf each denial.
_SILENCED = ("kafka", "kopf.objects")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        extra = {key: value for key, value in vars(record).items() if key not in {*_STANDARD_FIELDS, *line}}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line | extra, default=str)


def configure(level: str) -> None:
    """`level` is for our own loggers. Libraries stay at warnings, since their debug lines hold bodies."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("brokerconfig").setLevel(level.upper())
    for name in _SILENCED:
        silenced = logging.getLogger(name)
        silenced.setLevel(logging.CRITICAL + 1)
        silenced.handlers = [logging.NullHandler()]
        silenced.propagate = False
