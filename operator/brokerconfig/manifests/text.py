"""From a file's bytes to its text."""

import re
import sys
from pathlib import Path

import webencodings

MAX_BYTES = 8 << 20
STDIN = "-"

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f]")


class UnreadableError(Exception):
    """The message names the cause and the fix."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class TooLongError(UnreadableError):
    """The file is past a limit, so none of its documents counts."""


def read_bytes(path: str) -> bytes:
    """Of a file, or of standard input for `-`."""
    try:
        if path == STDIN:
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnreadableError(f"cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise UnreadableError(f"is larger than {MAX_BYTES >> 20} MiB; split it")
    return data


def decode(data: bytes) -> str:
    """UTF-8, or UTF-16 with a byte-order mark, as kubectl reads. Each line then ends in a line feed."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        message = f"has the byte 0x{error.object[error.start]:02X}, which is not {error.encoding.upper()}"
        raise UnreadableError(f"{message}; save the file as UTF-8", line) from None
    text = re.sub(r"\r\n?", "\n", text)
    if "\0" in text:
        raise UnreadableError(
            "has zero bytes, like UTF-32 or UTF-16 with no byte-order mark; save it as UTF-8"
        )
    if found := _CONTROL.search(text):
        message = f"has the control character U+{ord(found[0]):04X}; remove it, and save the file as UTF-8"
        raise UnreadableError(message, text.count("\n", 0, found.start()) + 1)
    return text
