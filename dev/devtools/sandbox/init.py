"""The sandbox's process 1. When it ends, the kernel ends every other process of the sandbox."""

import os
import sys
import time
from pathlib import Path
from typing import NoReturn

from devtools.sandbox import components
from devtools.sandbox.isolation import isolate
from devtools.sandbox.process import identity
from devtools.sandbox.state import State
from devtools.waiting import wait_for


class Supervisor:
    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._children: dict[int, tuple[str, list[str]]] = {}

    def start(self, name: str, command: list[str]) -> None:
        output = [
            (
                os.POSIX_SPAWN_OPEN,
                1,
                self._logs / f"{name}.log",
                os.O_WRONLY | os.O_CREAT | os.O_APPEND,
                0o644,
            ),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        self._children[os.posix_spawnp(command[0], command, os.environ, file_actions=output)] = name, command

    def watch(self) -> NoReturn:
        """Restart our programs when they exit, and reap the orphans that fall to process 1."""
        while True:
            pid, status = os.wait()
            if child := self._children.pop(pid, None):
                print(f"{child[0]} exited with {os.waitstatus_to_exitcode(status)}", flush=True)
                time.sleep(1)
                self.start(*child)


def main(state: State) -> NoReturn:
    if os.getpid() != 1:
        sys.exit("This rearranges mounts and the network. Start it with `dev/sandbox up`.")
    # /proc is still the machine's, so it gives the id by which the machine knows us.
    state.init_record.write_text(identity(int(Path("/proc/self").readlink().name)) or "")
    isolate(state)
    supervisor = Supervisor(state.logs)
    for name, command in components.foundation(state).items():
        supervisor.start(name, command)
    wait_for(f"kube-apiserver (logs in {state.logs})", lambda: state.control_plane.answers("/readyz"), 300)
    for name, command in components.api_clients(state).items():
        supervisor.start(name, command)
    supervisor.watch()


if __name__ == "__main__":
    main(State(Path(sys.argv[1])))
