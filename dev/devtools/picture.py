"""A picture of a command's output, for the docs: python -m devtools.picture FILE.svg COMMAND..."""

import contextlib
import io
import os
import shlex
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

_COLUMNS = 112


def on_a_terminal(command: list[str]) -> str:
    ours, theirs = os.openpty()
    environment = {**os.environ, "COLUMNS": str(_COLUMNS), "TERM": "xterm-256color"}
    output = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        # A terminal whose program has ended raises an error where a pipe would be at its end.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                output += chunk
    return output.decode().replace("\r\n", "\n")


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit("usage: python -m devtools.picture FILE.svg COMMAND...")
    target, *command = sys.argv[1:]
    console = Console(record=True, width=_COLUMNS, file=io.StringIO())
    console.print(Text(f"$ {shlex.join(command)}", style="bold"))
    console.print(Text.from_ansi(on_a_terminal(command).rstrip()))
    Path(target).write_text(console.export_svg(title="", unique_id=Path(target).stem))


if __name__ == "__main__":
    main()
