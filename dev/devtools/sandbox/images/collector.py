"""A stand-in for the OpenTelemetry collector's image: the real program, with the parts that we use."""

import json
import os
from pathlib import Path

from devtools.cache import cached, say
from devtools.commands import run
from devtools.sandbox.images import Image
from devtools.sandbox.images.archive import assembled
from devtools.sandbox.images.rootfs import add_program
from devtools.toolchain import conda_prefix

VERSION = "0.155.0"

_CORE = "go.opentelemetry.io/collector"
_CONTRIB = "github.com/open-telemetry/opentelemetry-collector-contrib"
_PARTS = {
    "dist": {"name": "otelcol", "output_path": "."},
    "receivers": [{"gomod": f"{_CORE}/receiver/otlpreceiver v{VERSION}"}],
    "exporters": [{"gomod": f"{_CONTRIB}/exporter/prometheusexporter v{VERSION}"}],
}


def image() -> Image:
    def fill(root: Path) -> None:
        add_program(root, cached(f"otelcol-{VERSION}", _build) / "otelcol")

    config = {"Entrypoint": ["/usr/local/bin/otelcol"], "User": "10001"}
    names = [f"docker.io/otel/opentelemetry-collector:{VERSION}"]
    return assembled("collector", fill, config, [Path(__file__)], names)


def _build(directory: Path) -> None:
    say(f"Building the OpenTelemetry collector {VERSION} into {directory}, which takes minutes")
    path = os.pathsep.join([str(conda_prefix("go", ("go-nocgo ==1.26.3",)) / "bin"), os.environ["PATH"]])
    (directory / "parts.yaml").write_text(json.dumps(_PARTS))
    builder = ("go", "run", f"{_CORE}/cmd/builder@v{VERSION}", "--config=parts.yaml")
    run(*builder, cwd=directory, env={**os.environ, "PATH": path, "CGO_ENABLED": "0"}, timeout=None)
