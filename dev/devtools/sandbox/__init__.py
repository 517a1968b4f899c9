"""A real one-node Kubernetes with the operator and broker images, needing no Docker and no registry."""

from devtools.sandbox.errors import SandboxError
from devtools.sandbox.lifecycle import Sandbox

__all__ = ["Sandbox", "SandboxError"]
