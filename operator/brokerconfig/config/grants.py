"""What of the operator's own a namespace's clusters may use to log in. By default, nothing."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from brokerconfig.engines.targets import AllowedHosts, AwsIdentity, TokenFile, Withheld

_IN_THE_CHART = "in the values of the operator's chart"


@dataclass(frozen=True, slots=True)
class Identities:
    """The chart value `identities`."""

    token_directory: Path | None = None
    """Has a directory for each namespace."""
    aws_namespaces: Collection[str] = ()
    api_token: Path | None = None
    """As `TokenFile.api_token`."""


@dataclass(frozen=True, slots=True)
class Grants:
    namespace: str = ""
    hosts: AllowedHosts | None = None
    identities: Identities = Identities()

    def token_file(self, name: str) -> TokenFile | Withheld:
        """The spec's pattern keeps the name from being a path."""
        fix = f"add it to identities.tokens {_IN_THE_CHART}"
        why = f"no token {name} is offered to the namespace {self.namespace}; {fix}"
        if self.identities.token_directory is None:
            return Withheld(why)
        return TokenFile(
            self.identities.token_directory / self.namespace / name, why, self.identities.api_token
        )

    def aws_identity(self, region: str) -> AwsIdentity | Withheld:
        if self.namespace in self.identities.aws_namespaces:
            return AwsIdentity(region)
        return Withheld(
            f"the operator's AWS identity is not lent to the namespace {self.namespace}; set "
            f"spec.admin.auth.secretRef, or add the namespace to identities.aws.namespaces {_IN_THE_CHART}"
        )
