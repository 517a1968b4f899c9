"""The process that makes and deletes the volumes of the default storage class."""

import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from devtools.control_plane import ControlPlane
from devtools.sandbox.state import State
from devtools.sandbox.storage import DIRECTORY, volumes_to_create, volumes_to_delete

_VOLUMES = "/api/v1/persistentvolumes"


def _reconcile(plane: ControlPlane) -> None:
    claims = plane.request("GET", "/api/v1/persistentvolumeclaims")["items"]
    volumes = plane.request("GET", _VOLUMES)["items"]
    for volume in volumes_to_create(claims, volumes):
        Path(volume["spec"]["local"]["path"]).mkdir(parents=True, exist_ok=True)
        plane.request("POST", _VOLUMES, volume)
    for name in volumes_to_delete(volumes):
        with suppress(FileNotFoundError):
            shutil.rmtree(DIRECTORY / name)
        plane.request("DELETE", f"{_VOLUMES}/{name}")


def main(plane: ControlPlane) -> None:
    while True:
        try:
            _reconcile(plane)
        except OSError as error:
            print(error, flush=True)
        time.sleep(0.5)


if __name__ == "__main__":
    main(State(Path(sys.argv[1])).control_plane)
