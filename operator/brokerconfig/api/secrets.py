"""The Secrets that specs name, as far as they have opted in to being read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from brokerconfig.api import names
from brokerconfig.catalog.reading import SecretKey


class UnusableSecretError(Exception):
    """The message names the Secret, and never quotes it."""


@dataclass(frozen=True, slots=True)
class Secret:
    version: str
    """Changes with every write."""
    data: Mapping[str, bytes] = field(repr=False)


Secrets = Mapping[str, Secret]


def secret_named(secrets: Secrets, name: str) -> Secret:
    if name not in secrets:
        raise UnusableSecretError(
            f'Secret {name} does not exist, or lacks the label {names.READABLE_LABEL}="true"'
        )
    return secrets[name]


def content(secrets: Secrets, source: SecretKey) -> bytes:
    data = secret_named(secrets, source.name).data
    if not data.get(source.key):
        raise UnusableSecretError(f"Secret {source.name} has nothing under the key {source.key}")
    return data[source.key]


def problems(secrets: Secrets, sources: Iterable[SecretKey]) -> dict[SecretKey, str]:
    found = {}
    for source in sources:
        try:
            content(secrets, source)
        except UnusableSecretError as error:
            found[source] = str(error)
    return found
