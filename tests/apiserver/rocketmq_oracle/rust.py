"""The real Rust broker and name server, asked to read a file and print it. They open no port."""

from dataclasses import dataclass
from pathlib import Path

from devtools.commands import run
from devtools.rocketmq import rust_build

_REFUSED = 70


@dataclass(frozen=True)
class RustPrograms:
    home: Path

    def broker_reads(self, text: str) -> dict[str, str] | None:
        """None if it refuses the file. As in a reply, the store's value of a name wins."""
        said = self._print("rocketmq-broker-rust", text)
        if said is None:
            return None
        lines = (line[4:] for line in said.split("\n") if line.startswith("    "))
        return dict(line.split(": ", 1) for line in lines)

    def name_server_reads(self, text: str) -> dict[str, str] | None:
        said = self._print("rocketmq-namesrv-rust", text)
        return (
            None if said is None else dict(line.split(" = ", 1) for line in said.split("\n") if " = " in line)
        )

    def _print(self, program: str, text: str) -> str | None:
        file = self.home / "config.toml"
        file.write_text(text)
        environment = {"HOME": str(self.home), "ROCKETMQ_HOME": str(self.home)}
        done = run(rust_build() / "bin" / program, "-c", file, "-p", check=False, env=environment, timeout=60)
        assert done.returncode in (0, _REFUSED), done.stderr
        return done.stdout if done.returncode == 0 else None
