"""What a token says of itself. Nothing is verified: that is the broker's job."""

import base64
import json
import re
import time
from collections.abc import Mapping
from typing import Any

MAX_BYTES = 64 * 1024


def is_token(text: object) -> bool:
    """Any other character could end the token's field in a SASL message."""
    return isinstance(text, str) and len(text) <= MAX_BYTES and bool(re.fullmatch(r"[!-~]+", text))


def json_object(data: bytes) -> Mapping[str, Any]:
    """Empty for anything else."""
    try:
        found = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def claims_of(token: str) -> Mapping[str, Any]:
    """Empty unless it is a JWT."""
    try:
        return json_object(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    except (ValueError, IndexError):
        return {}


def seconds_left(token: str) -> float | None:
    expiry = claims_of(token).get("exp")
    return expiry - time.time() if isinstance(expiry, int | float) and 0 <= expiry < 2**53 else None
