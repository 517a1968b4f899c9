"""Finds the engines: each folder here has a module `engine` that lists its own in `ENGINES`."""

import functools
import importlib
import pkgutil

from brokerconfig import engines
from brokerconfig.engines.interface import Engine


@functools.cache
def _engines() -> dict[str, Engine]:
    folders = (module.name for module in pkgutil.iter_modules(engines.__path__) if module.ispkg)
    modules = (importlib.import_module(f"{engines.__name__}.{folder}.engine") for folder in folders)
    return {engine.name: engine for module in modules for engine in module.ENGINES}


def engine_names() -> list[str]:
    return sorted(_engines())


def find_engine(name: str) -> Engine | None:
    return _engines().get(name)
