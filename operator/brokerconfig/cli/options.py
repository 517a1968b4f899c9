"""The options that commands share, and how a command gives up."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from brokerconfig.engines.interface import Engine

FAILS = 1
WRONG_CALL = 2
DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
DNS_NAME = r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?"

Format = Literal["text", "json"]


def name_parser(form: str, expected: str, kinds: str = "") -> Callable[[str], str]:
    """With the pattern `kinds`, it also accepts KIND/NAME, as `kubectl get -o name` prints it."""

    def parse(text: str) -> str:
        name = re.sub(f"(?i)^({kinds})/", "", text) if kinds else text
        if not re.fullmatch(form, name):
            raise typer.BadParameter(f"{text!r} is not {expected}")
        return name

    return parse


namespace_name = name_parser(DNS_LABEL, "the name of one namespace")
cluster_name = name_parser(
    DNS_NAME, "the name of a BrokerCluster", r"bc|brokerclusters?(\.brokerconfig\.dev)?"
)
user_name = name_parser(DNS_NAME, "the name of a BrokerUser", r"bu|brokerusers?(\.brokerconfig\.dev)?")


def object_reference(text: str) -> tuple[str, str]:
    """The kind and name of NAME or KIND/NAME, with the kind spelt in any way that kubectl takes."""
    from brokerconfig.api.kinds import KINDS

    spelling, _, name = text.rpartition("/")
    word = spelling.lower().removesuffix(".brokerconfig.dev") or "bc"
    kind = next((kind for kind in KINDS if word in (kind.name.lower(), kind.plural, kind.short_name)), None)
    if kind is None or not re.fullmatch(DNS_NAME, name):
        raise typer.BadParameter(
            f"{text!r} is not the name of a BrokerCluster, nor queuepolicy/NAME, brokeroverride/NAME or "
            "brokeruser/NAME"
        )
    return kind.name, name


def engine_named(name: str) -> "Engine":
    """With no name, the usual one."""
    from brokerconfig.api.parsing import did_you_mean
    from brokerconfig.engines.registry import engine_names, find_engine, usual_engine_name

    found = find_engine(name or usual_engine_name())
    return found or give_up(f"{name!r} is not an engine; {did_you_mean(name, engine_names())}")


def engine_and_version(name: str, version: str) -> "tuple[Engine, str]":
    """With no version, the newest."""
    from brokerconfig.engines.features import read_release

    engine = engine_named(name)
    known = ".".join(map(str, read_release(version) or ())) if version else engine.versions[-1]
    if known not in engine.versions:
        give_up(
            f"--version: {version!r} is not one of {engine.name}; use one of {', '.join(engine.versions)}"
        )
    return engine, known


def give_up(message: str, code: int = WRONG_CALL) -> NoReturn:
    typer.echo(f"error: {message}", err=True)
    raise typer.Exit(code)


Paths = Annotated[
    list[Path],
    Argument(
        exists=True, allow_dash=True, metavar="PATH...", help="Files, folders, or - for standard input."
    ),
]
ClusterName = Annotated[str, Argument(parser=cluster_name, metavar="NAME", help="The BrokerCluster.")]
Namespace = Annotated[
    str | None,
    Option(
        "--namespace",
        "-n",
        parser=namespace_name,
        metavar="NAME",
        help="By default the context's, or with no cluster `default`. An object's own comes first.",
    ),
]
Kubeconfig = Annotated[
    Path | None, Option(exists=True, dir_okay=False, help="By default $KUBECONFIG, or ~/.kube/config.")
]
Context = Annotated[str | None, Option(metavar="NAME", help="The kubeconfig's context to use.")]
Output = Annotated[Format, Option("--output", "-o", help="The form of the output.")]
EngineName = Annotated[
    str,
    Option("--engine", metavar="NAME", help="For a BrokerCluster that is not at hand. By default kafka."),
]
EngineVersion = Annotated[
    str,
    Option("--version", metavar="X.Y", help="That cluster's spec.version. By default the newest."),
]
Bootstrap = Annotated[
    str | None,
    Option(
        "--bootstrap",
        "--bootstrap-server",
        metavar="HOST[:PORT]",
        help="Read the cluster at this address, with no Kubernetes. Join several with commas.",
    ),
]
CommandConfig = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="The login: a client.properties, which may also give TLS and the address, or a tools.yml.",
    ),
]
