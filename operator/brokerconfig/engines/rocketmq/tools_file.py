"""The conf/tools.yml that mqadmin logs in with."""

from pathlib import Path

import yaml

from brokerconfig.engines.client_config import ClientConfig, ClientConfigError
from brokerconfig.engines.fixes import Fixes
from brokerconfig.engines.targets import BrokerLogin, Credentials

_KEYS = ("accessKey", "secretKey")
_MOST_BYTES = 1 << 16


def read_client_config(file: Path | None) -> ClientConfig:
    fixes = Fixes(
        add_tls="the command line cannot speak TLS to RocketMQ, so write the BrokerCluster by hand",
        add_login="give --command-config a tools.yml with accessKey and secretKey",
        secret=str(file),
    )
    return ClientConfig(credentials=Credentials(login=_login(file) if file else None, fixes=fixes))


def _login(file: Path) -> BrokerLogin:
    try:
        with file.open("rb") as stream:
            data = stream.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise ClientConfigError(f"{file} is larger than {_MOST_BYTES >> 10} KiB; is it a tools.yml?")
        # Every value stays text, as a password of digits must.
        found = yaml.load(data, yaml.BaseLoader)
    except OSError as error:
        raise ClientConfigError(f"{file} cannot be read: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError):
        found = None  # the error would quote the file
    user, password = (found.get(key) if isinstance(found, dict) else None for key in _KEYS)
    if not (user and password and isinstance(user, str) and isinstance(password, str)):
        fix = 'write the YAML lines accessKey: "USER" and secretKey: "PASSWORD"'
        raise ClientConfigError(f"{file} holds no login; {fix}")
    return BrokerLogin("PLAIN", user, password)
