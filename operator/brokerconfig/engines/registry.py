"""Finds the engines: each folder here has a module `engine` that lists its own in `ENGINES`.

An engine is named as its folder, unless the folder's `__init__` has `NAMES`. So only one in use is imported.
"""

import functools
import importlib
import pkgutil

from brokerconfig import engines
from brokerconfig.engines.importing import Importer
from brokerconfig.engines.interface import Engine


@functools.cache
def _packages() -> dict[str, str]:
    folders = (module.name for module in pkgutil.iter_modules(engines.__path__) if module.ispkg)
    packages = {folder: importlib.import_module(f"{engines.__name__}.{folder}") for folder in folders}
    return {
        name: package.__name__
        for folder, package in packages.items()
        for name in getattr(package, "NAMES", [folder])
    }


def engine_names() -> list[str]:
    return sorted(_packages())


def usual_engine_name() -> str:
    """That of the folder whose `__init__` has `IS_USUAL`."""
    packages = {name: importlib.import_module(package) for name, package in _packages().items()}
    return next(name for name, package in packages.items() if getattr(package, "IS_USUAL", False))


def find_engine(name: str) -> Engine | None:
    if name not in _packages():
        return None
    listed: tuple[Engine, ...] = importlib.import_module(f"{_packages()[name]}.engine").ENGINES
    return next(engine for engine in listed if engine.name == name)


def find_importer(name: str) -> Importer:
    importers: dict[str, Importer] = importlib.import_module(f"{_packages()[name]}.importing").IMPORTERS
    return importers[name]
