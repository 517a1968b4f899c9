"""Follows a page of docs/ as a reader does, one code block after another.

- A block whose first line is a comment with only a file name is saved as that file.
- An `sh` block is a script that must succeed.
- In a `console` block each `$` line is run. It must succeed, unless it ends in `# exits 1` or the like.
  The lines below it must be in its output, in order. There `...` stands for any text, and the width of a
  gap does not count.
"""

import os
import re
import sys
from pathlib import Path

from markdown_it import MarkdownIt

from devtools import REPO
from devtools.commands import run
from devtools.toolchain import kubernetes_bin
from devtools.waiting import wait_for

FILE_NAME = re.compile(r"# ([\w./-]+\.\w+)\n")
PROMPT = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
EXIT_STATUS = re.compile(r"# exits (\d)$")


class TaskPage:
    """`shell` takes a script and returns the finished process. A test may swap it, to act as somebody else.

    `varying` are patterns of text that differs between runs, such as a token or a time.
    """

    def __init__(self, name, folder, shell, varying=()):
        tokens = MarkdownIt().parse((REPO / "docs" / name).read_text())
        self.blocks = [(token.info, token.content) for token in tokens if token.type == "fence"]
        self.folder, self.shell, self.varying = folder, shell, varying

    def follow(self, naming, retry=False):
        """Saves the files up to the next block of commands, which must contain `naming`, and runs that.

        `retry` waits until each command prints what the page shows, so it is for commands that only read.
        """
        language, text = self.blocks.pop(0)
        while language not in ("sh", "console"):
            self._save(text)
            language, text = self.blocks.pop(0)
        assert naming in text, f"The page goes on with:\n{text}"
        _, *parts = PROMPT.split(text) if language == "console" else ("", text, "")
        commands = zip(parts[::2], parts[1::2], strict=True)
        return "".join(self._run(command, shown, retry) for command, shown in commands)

    def assert_finished(self):
        assert [text for language, text in self.blocks if language in ("sh", "console")] == []

    def _save(self, text):
        if named := FILE_NAME.match(text):
            path = self.folder / named[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def _run(self, command, shown, retry):
        status = int(found[1]) if (found := EXIT_STATUS.search(command)) else 0
        lines = [".*".join(map(re.escape, line.split("..."))) for line in self._lines(shown)]
        expected = re.compile("(?s:.*?)".join(f"^{line}$" for line in lines), re.MULTILINE)
        last = []

        def as_shown():
            done = self.shell(f"set -euo pipefail; exec 2>&1; cd '{self.folder}'\n{command}")
            last[:] = [done]
            return done.returncode == status and expected.search("\n".join(self._lines(done.stdout)))

        try:
            assert wait_for(command, as_shown, interval=0.5) if retry else as_shown()
        except (AssertionError, TimeoutError):
            raise AssertionError(
                f"$ {command}\nexited with {last[0].returncode} and printed:\n{last[0].stdout}\n"
                f"The page has {status} and:\n{shown}"
            ) from None
        return last[0].stdout

    def _lines(self, text):
        for pattern in self.varying:
            text = re.sub(pattern, "<varies>", text)
        return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def local_shell(kubeconfig, home):
    """With kubectl, helm and brokerconfig on the PATH."""
    programs = os.pathsep.join([str(Path(sys.executable).parent), str(kubernetes_bin()), os.defpath])
    variables = {"PATH": programs, "KUBECONFIG": str(kubeconfig), "HOME": str(home)}
    return lambda script: run("bash", "-c", script, env=variables, check=False)


def sandbox_shell(sandbox):
    return lambda script: sandbox.run("bash", "-c", script, check=False)
