"""The options that commands share, and how a command gives up."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer import Argument, Option

FAILS = 1
WRONG_CALL = 2
_OBJECT_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")


class Format(StrEnum):
    text = "text"
    json = "json"


def namespace_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise typer.BadParameter(f"{text!r} is not the name of one namespace")
    return text


def cluster_name(text: str) -> str:
    """Also accepts a name as `kubectl get -o name` prints it."""
    name = re.sub(r"(?i)^(bc|brokerclusters?(\.brokerconfig\.dev)?)/", "", text)
    if not _OBJECT_NAME.fullmatch(name):
        raise typer.BadParameter(f"{text!r} is not the name of a BrokerCluster")
    return name


def object_reference(text: str) -> tuple[str, str]:
    """The kind and name of NAME or KIND/NAME, with the kind spelt in any way that kubectl takes."""
    from brokerconfig.api.kinds import KINDS

    spelling, _, name = text.rpartition("/")
    word = spelling.lower().removesuffix(".brokerconfig.dev") or "bc"
    kind = next((kind for kind in KINDS if word in (kind.name.lower(), kind.plural, kind.short_name)), None)
    if kind is None or not _OBJECT_NAME.fullmatch(name):
        raise typer.BadParameter(
            f"{text!r} is not the name of a BrokerCluster, nor queuepolicy/NAME or brokeroverride/NAME"
        )
    return kind.name, name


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
